// The timeline of processes. Only the rows in view are elements, so its speed does not depend on their number.
// Times are microseconds since the run began.

const ROW_HEIGHT = 20;
const VISIBLE_ROWS = 24;
const SHORTEST_VIEW = 100;
const SHORTEST_DRAG = 5; // pixels
const NARROWEST_SPAN = 1 / 1000; // of the view

function showTime(time) {
    return time < 1e6 ? `${Number((time / 1e3).toPrecision(4))} ms` : `${(time / 1e6).toFixed(2)} s`;
}

// Reads what add_data() in html_processes.c writes.
function parseProcesses(text) {
    const processes = [];
    for (const line of text.split("\n")) {
        const [kind, from, to, ...rest] = line.split("\t");
        const span = {from: Number(from), to: Number(to)};
        if (kind === "process") {
            const [pid, depth, failure, label, command] = rest;
            processes.push({...span, pid, depth, failure, label, command, steps: [], waits: []});
        } else if (kind === "step") {
            processes.at(-1).steps.push({...span, process: processes.at(-1)});
        } else if (kind === "wait") {
            processes.at(-1).waits.push({...span, text: rest[0]});
        }
    }
    return processes;
}

function totalLength(spans) {
    return spans.reduce((sum, span) => sum + span.to - span.from, 0);
}

function describeProcess(process) {
    const facts = [`pid ${process.pid}`, `${showTime(process.to - process.from)} from ${showTime(process.from)}`];
    if (process.failure)
        facts.push(process.failure);
    if (process.steps.length)
        facts.push(`${showTime(totalLength(process.steps))} on the critical path`);

    const waits = new Map();
    for (const wait of process.waits)
        waits.set(wait.text, (waits.get(wait.text) ?? 0) + wait.to - wait.from);
    for (const [text, length] of [...waits].sort((a, b) => b[1] - a[1]).slice(0, 3))
        facts.push(`${text} for ${showTime(length)}`);
    return `${facts.join(", ")}: ${process.command}`;
}

class Timeline {
    constructor(data) {
        this.processes = parseProcesses(data.textContent);
        this.steps = this.processes.flatMap(process => process.steps).sort((a, b) => a.from - b.from);
        this.span = Math.max(Number(data.dataset.span), 1);
        this.from = 0;
        this.to = this.span;
        this.matching = this.processes; // those that the search leaves
        this.rows = this.processes; // those of them that the view and the checkbox leave
        this.selected = null;

        this.root = element("div", "timeline");
        this.detail = statusLine("mono detail");
        this.root.append(this.makeControls(), this.makeHeader(), this.makeList(), this.detail);
        this.bindKeyboard();
        this.bindPointer();
    }

    makeControls() {
        this.criticalOnly = element("input");
        this.criticalOnly.type = "checkbox";
        this.criticalOnly.addEventListener("change", () => this.update());
        const label = element("label");
        label.append(this.criticalOnly, " critical path only");

        this.summary = element("span", "soft summary");
        const controls = element("div", "controls");
        controls.append(
            button("+", "Zoom in", () => this.zoom(0.5)),
            button("\u2212", "Zoom out", () => this.zoom(2)),
            button("Reset", "Show the whole run", () => this.show(0, this.span)),
            label,
            this.summary,
            element("span", "soft hint", "Drag or Ctrl+wheel to zoom. Keys: + \u2212 0, arrows, Enter."));
        return controls;
    }

    makeHeader() {
        this.axis = element("div", "ticks");
        this.lane = element("div", "track lane");
        const scale = element("div", "process");
        const path = element("div", "process");
        scale.append(element("span"), element("span"), this.axis);
        path.append(element("span", "soft", "Critical path"), element("span"), this.lane);

        const header = element("div", "header");
        header.append(scale, path);
        return header;
    }

    makeList() {
        this.content = element("div", "content");
        this.list = element("div", "list");
        this.list.tabIndex = 0;
        this.list.setAttribute("role", "group");
        this.list.setAttribute("aria-label", "Timeline of processes");
        this.list.style.height = `${Math.min(this.processes.length, VISIBLE_ROWS) * ROW_HEIGHT}px`;
        this.list.append(this.content);
        this.list.addEventListener("scroll", () => this.drawRows());
        return this.list;
    }

    bindKeyboard() {
        bindKeys(this.list, {
            "+": () => this.zoom(0.5),
            "=": () => this.zoom(0.5),
            "-": () => this.zoom(2),
            "0": () => this.show(0, this.span),
            Escape: () => this.show(0, this.span),
            ArrowLeft: () => this.pan(-0.25),
            ArrowRight: () => this.pan(0.25),
            ArrowUp: () => this.moveSelection(-1),
            ArrowDown: () => this.moveSelection(1),
            PageUp: () => this.moveSelection(-VISIBLE_ROWS),
            PageDown: () => this.moveSelection(VISIBLE_ROWS),
            Home: () => this.moveSelection(-Infinity),
            End: () => this.moveSelection(Infinity),
            Enter: () => this.showSelected(),
        });
    }

    bindPointer() {
        this.root.addEventListener("wheel", event => {
            if (!event.ctrlKey)
                return;
            event.preventDefault();
            this.zoom(event.deltaY < 0 ? 0.8 : 1.25, this.timeAt(event.clientX));
        }, {passive: false});

        this.root.addEventListener("mousedown", event => {
            if (event.button === 0 && event.target.closest(".track, .ticks"))
                this.drag(event.clientX);
        });
        this.content.addEventListener("click", event => {
            const row = Math.floor((event.clientY - this.content.getBoundingClientRect().top) / ROW_HEIGHT);
            if (!this.dragged)
                this.select(this.rows[row]);
        });
        this.list.addEventListener("dblclick", () => this.showSelected());
    }

    // Follows the mouse until it is released, and then shows the times that it has crossed.
    drag(start) {
        const band = element("div", "band");
        const move = event => {
            band.style.left = `${Math.min(start, event.clientX) - this.root.getBoundingClientRect().left}px`;
            band.style.width = `${Math.abs(event.clientX - start)}px`;
            this.root.append(band);
        };
        const finish = event => {
            removeEventListener("mousemove", move);
            band.remove();
            if (Math.abs(event.clientX - start) < SHORTEST_DRAG)
                return;

            // The click that follows is no choice of a row.
            this.dragged = true;
            setTimeout(() => this.dragged = false);
            this.show(this.timeAt(Math.min(start, event.clientX)), this.timeAt(Math.max(start, event.clientX)));
        };
        addEventListener("mousemove", move);
        addEventListener("mouseup", finish, {once: true});
    }

    timeAt(x) {
        const box = this.lane.getBoundingClientRect();
        return this.from + clamp((x - box.left) / box.width, 0, 1) * (this.to - this.from);
    }

    show(from, to) {
        const length = Math.min(Math.max(to - from, SHORTEST_VIEW), this.span);
        this.from = clamp(from, 0, this.span - length);
        this.to = this.from + length;
        this.update();
    }

    zoom(factor, centre = (this.from + this.to) / 2) {
        this.show(centre - (centre - this.from) * factor, centre + (this.to - centre) * factor);
    }

    pan(fraction) {
        const distance = (this.to - this.from) * fraction;
        this.show(this.from + distance, this.to + distance);
    }

    showSelected() {
        if (!this.selected)
            return;
        const margin = (this.selected.to - this.selected.from) / 20;
        this.show(this.selected.from - margin, this.selected.to + margin);
    }

    moveSelection(distance) {
        this.select(this.rows[clamp(this.rows.indexOf(this.selected) + distance, 0, this.rows.length - 1)]);
    }

    select(process) {
        if (!process)
            return;
        this.selected = process;
        this.detail.textContent = describeProcess(process);
        this.scrollToSelected();
        this.drawRows();
    }

    scrollToSelected() {
        const top = this.rows.indexOf(this.selected) * ROW_HEIGHT;
        if (top >= 0)
            this.list.scrollTop = clamp(this.list.scrollTop, top + ROW_HEIGHT - this.list.clientHeight, top);
    }

    // Follows a link to #pidN.
    reveal(hash) {
        const process = this.processes.find(candidate => hash === `#pid${candidate.pid}`);
        if (!process)
            return;
        if (!this.rows.includes(process)) {
            this.matching = this.processes;
            this.criticalOnly.checked = false;
            this.show(0, this.span);
        }
        this.select(process);
        this.root.closest("section").scrollIntoView();
        this.list.focus({preventScroll: true});
    }

    search(words) {
        const textOf = process =>
            [process.pid, process.failure, process.label, process.command, ...process.waits.map(wait => wait.text)];
        this.matching = this.processes.filter(process => !words.length || hasWords(textOf(process).join(" "), words));
        this.update();
        return this.matching.length;
    }

    inView(span) {
        return span.to >= this.from && span.from <= this.to;
    }

    update() {
        this.rows = this.matching.filter(
            process => this.inView(process) && (!this.criticalOnly.checked || process.steps.length));
        this.summary.textContent = `${this.rows.length.toLocaleString("en")} of ` +
            `${this.processes.length.toLocaleString("en")}, from ${showTime(this.from)} to ${showTime(this.to)}`;
        this.content.style.height = `${this.rows.length * ROW_HEIGHT}px`;
        this.scrollToSelected();
        this.drawAxis();
        this.drawLane();
        this.drawRows();
    }

    // The ticks are at multiples of 1, 2 or 5 times a power of ten.
    drawAxis() {
        const length = this.to - this.from;
        const power = 10 ** Math.floor(Math.log10(length / 6));
        const step = [1, 2, 5, 10].map(factor => factor * power).find(candidate => length / candidate <= 6);
        const [unit, name] = this.to < 1e6 ? [1e3, "ms"] : [1e6, "s"];
        const digits = Math.max(0, Math.ceil(Math.log10(unit / step)));

        this.axis.replaceChildren();
        for (let time = Math.ceil(this.from / step) * step; time < this.to - length / 12; time += step) {
            const tick = element("span", "", `${(time / unit).toFixed(digits)} ${name}`);
            tick.style.left = `${100 * (time - this.from) / length}%`;
            this.axis.append(tick);
        }
    }

    // Adds a bar for each span, except for one that would not reach visibly beyond the previous one.
    addBars(track, spans, className, decorate) {
        const length = this.to - this.from;
        let drawnUntil = -Infinity;
        for (const span of spans) {
            if (!this.inView(span) || span.to - drawnUntil < length * NARROWEST_SPAN)
                continue;
            const from = Math.max(span.from, this.from);
            const bar = element("i", className);
            place(bar, Math.min((from - this.from) / length, 0.997), (Math.min(span.to, this.to) - from) / length);
            decorate?.(bar, span);
            track.append(bar);
            drawnUntil = span.to;
        }
    }

    drawLane() {
        this.lane.replaceChildren();
        this.addBars(this.lane, this.steps, "critical", (bar, step) => {
            if (step.to - step.from > (this.to - this.from) / 25) {
                bar.textContent = step.process.label;
                bar.classList.add("labelled");
            }
            bar.title = `${showTime(step.to - step.from)}: ${step.process.label}`;
            bar.addEventListener("click", () => this.reveal(`#pid${step.process.pid}`));
        });
    }

    makeRow(process) {
        const name = element("code");
        name.style.paddingLeft = `${process.depth}ch`;
        name.title = process.command;
        name.append(element("span", "soft", process.pid), " ", process.label);

        const outcome = element("span");
        outcome.append(element("span", "state", process.failure), " ", showTime(process.to - process.from));

        const track = element("div", "track");
        this.addBars(track, [process], "life");
        this.addBars(track, process.steps, "critical");
        this.addBars(track, process.waits, "wait", (bar, wait) => {
            bar.title = `${wait.text} for ${showTime(wait.to - wait.from)}`;
        });

        const row = element("div", process.failure ? "process FAIL" : "process");
        row.classList.toggle("selected", process === this.selected);
        row.append(name, outcome, track);
        return row;
    }

    drawRows() {
        const first = Math.floor(this.list.scrollTop / ROW_HEIGHT);
        this.content.style.paddingTop = `${Math.min(first, this.rows.length) * ROW_HEIGHT}px`;
        this.content.replaceChildren(
            ...this.rows.slice(first, first + VISIBLE_ROWS + 1).map(process => this.makeRow(process)));
    }
}

function startTimeline() {
    const data = document.getElementById("process-data");
    if (!data)
        return;

    const timeline = new Timeline(data);
    document.getElementById("process-rows").hidden = true;
    data.after(timeline.root);
    timeline.update();
    searchables.push({title: "Processes", id: "processes", search: words => timeline.search(words)});

    // The rows that these links lead to are hidden now.
    addEventListener("click", event => timeline.reveal(event.target.closest("a")?.getAttribute("href")));
    timeline.reveal(location.hash);
}

startTimeline();
