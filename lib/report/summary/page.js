// What the page's other scripts share. html.c joins them into one, which the content security policy allows by
// its digest. Recorded text reaches the document only through textContent and title, and the policy refuses any
// assignment that would parse a string as markup.
"use strict";

// Each is {title, id, search(words)}, where search() shows what has all the words and returns how many do.
const searchables = [];

function element(tag, className = "", text = "") {
    const made = document.createElement(tag);
    made.className = className;
    made.textContent = text;
    return made;
}

function button(text, description, action) {
    const made = element("button", "", text);
    made.type = "button";
    made.title = description;
    made.setAttribute("aria-label", description);
    made.addEventListener("click", action);
    return made;
}

// A line that screen readers announce when it changes.
function statusLine(className) {
    const line = element("p", className);
    line.setAttribute("role", "status");
    return line;
}

// `actions` has a function for each value of KeyboardEvent.key.
function bindKeys(target, actions) {
    target.addEventListener("keydown", event => {
        if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key))
            return;
        event.preventDefault();
        actions[event.key]();
    });
}

function clamp(value, lowest, highest) {
    return Math.max(lowest, Math.min(value, highest));
}

// The words must be in lower case.
function hasWords(text, words) {
    const lower = text.toLowerCase();
    return words.every(word => lower.includes(word));
}

// Positions a box within its parent. Both numbers are fractions of that parent's width.
function place(box, left, width) {
    box.style.left = `${100 * left}%`;
    box.style.width = `${100 * width}%`;
}
