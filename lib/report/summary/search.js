// The search box. It filters the rows of tables and the timeline, and marks lines of text and frames.

const TYPING_PAUSE = 120; // milliseconds
const ROWS = "tr:has(td), details.verdict";
const LINES = ".lines > *, .headline";

// Filters one section that has no script of its own.
class SectionSearch {
    constructor(section) {
        // A crash's stack is one item with its verdict, and not a table to be filtered.
        this.rows = [...section.querySelectorAll(ROWS)].filter(row => !row.parentElement.closest(".verdict"));
        this.lines = [...section.querySelectorAll(LINES)];
        this.folds = [...section.querySelectorAll("details:not(.verdict)")];
        this.wereOpen = null; // the folds that were open before the search began
    }

    search(words) {
        const withMatch = new Set();
        let count = 0;

        for (const row of this.rows) {
            const text = row.cells ? [...row.cells].map(cell => cell.textContent).join(" ") : row.textContent;
            row.hidden = !hasWords(text, words);
            if (row.hidden)
                continue;
            count++;
            for (let fold = row.closest("details"); fold; fold = fold.parentElement.closest("details"))
                withMatch.add(fold);
        }
        for (const line of this.lines)
            count += line.classList.toggle("match", words.length > 0 && hasWords(line.textContent, words));

        this.unfold(words.length ? withMatch : null);
        return count;
    }

    // Shows only the given folds, opened. With null, it puts all back as they were.
    unfold(withMatch) {
        this.wereOpen ??= new Set(this.folds.filter(fold => fold.open));
        for (const fold of this.folds) {
            fold.open = (withMatch ?? this.wereOpen).has(fold);
            fold.hidden = withMatch !== null && !fold.open;
        }
        if (!withMatch)
            this.wereOpen = null;
    }
}

function showResults(results, query) {
    const words = query.toLowerCase().split(/\s+/).filter(word => word);
    results.replaceChildren();
    for (const searchable of searchables) {
        const count = searchable.search(words);
        if (!words.length || !count)
            continue;
        const link = element("a", "", `${searchable.title}: ${count.toLocaleString("en")}`);
        link.href = `#${searchable.id}`;
        results.append(link, " ");
    }

    if (words.length && !results.children.length)
        results.append("Nothing on this page matches. ");
    if (words.length && document.querySelector(".unlisted"))
        results.append("Files that are not listed were not searched.");
}

function startSearch() {
    for (const section of document.querySelectorAll("section[id]")) {
        if (searchables.some(searchable => searchable.id === section.id) || !section.querySelector(`${ROWS}, ${LINES}`))
            continue;
        const filter = new SectionSearch(section);
        const title = section.querySelector("h2").firstChild.textContent.trim();
        searchables.push({title, id: section.id, search: words => filter.search(words)});
    }

    const input = element("input");
    const results = statusLine("soft results");
    let timer;
    input.type = "search";
    input.placeholder = "Search ( / )";
    input.setAttribute("aria-label", "Search the report");
    input.addEventListener("input", () => {
        clearTimeout(timer);
        timer = setTimeout(() => showResults(results, input.value), TYPING_PAUSE);
    });
    addEventListener("keydown", event => {
        if (event.key === "/" && event.target !== input && !event.ctrlKey && !event.metaKey) {
            event.preventDefault();
            input.select();
        }
    });
    document.querySelector("nav").append(input, results);
}

startSearch();
