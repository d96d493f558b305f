// Zooms the flame graph by moving the boxes that html_flame.c wrote. Positions and widths are in samples.

const NARROWEST_BOX = 0.002; // of the view

class FlameGraph {
    constructor(graph) {
        this.graph = graph;
        this.whole = {left: 0, width: Number(graph.dataset.samples), depth: -1, children: []};
        this.boxes = this.readBoxes();
        this.byElement = new Map(this.boxes.map(box => [box.element, box]));
        this.root = this.whole;
        this.selected = null;
        this.detail = statusLine("mono detail");

        graph.tabIndex = 0;
        graph.setAttribute("role", "group");
        graph.setAttribute("aria-label", "Flame graph");
        graph.addEventListener("click", event => this.zoom(this.byElement.get(event.target)));
        bindKeys(graph, {
            ArrowUp: () => this.select(this.selected?.parent),
            ArrowDown: () => this.select(this.widestChild(this.selected ?? this.root)),
            ArrowLeft: () => this.selectBeside(-1),
            ArrowRight: () => this.selectBeside(1),
            Enter: () => this.zoom(this.selected),
            "-": () => this.zoom(this.root.parent),
            "0": () => this.zoom(this.whole),
            Escape: () => this.zoom(this.whole),
        });
    }

    // The elements are in preorder.
    readBoxes() {
        const ancestors = [this.whole];
        return [...this.graph.children].map(child => {
            const [depth, left, width] = child.dataset.box.split(" ").map(Number);
            const box = {element: child, depth, left, width, parent: ancestors[depth], children: []};
            box.parent.children.push(box);
            ancestors[depth + 1] = box;
            return box;
        });
    }

    widestChild(box) {
        return box.children.reduce((widest, child) => child.width > widest.width ? child : widest, box.children[0]);
    }

    selectBeside(direction) {
        const level = this.boxes.filter(box => box.depth === (this.selected?.depth ?? 0) && !box.element.hidden);
        this.select(level[level.indexOf(this.selected) + direction]);
    }

    select(box) {
        if (!box?.element)
            return;
        this.selected?.element.classList.remove("selected");
        this.selected = box;
        if (box.element.hidden)
            this.zoom(box);
        box.element.classList.add("selected");
        box.element.scrollIntoView({block: "nearest"});
        this.detail.textContent = box.element.title;
    }

    zoom(root) {
        if (!root)
            return;
        this.root = root;
        for (const box of this.boxes) {
            const left = Math.max(box.left, root.left);
            const width = (Math.min(box.left + box.width, root.left + root.width) - left) / root.width;
            box.element.hidden = width < NARROWEST_BOX;
            if (box.element.hidden)
                continue;
            place(box.element, (left - root.left) / root.width, width);
            box.element.classList.toggle("caller", box.depth < root.depth);
        }
        this.select(root);
    }

    // A sample counts once, even if several of its frames match.
    search(words) {
        let count = 0, samples = 0, countedUntil = 0;
        for (const box of this.boxes) {
            const matches = words.length > 0 && hasWords(box.element.textContent, words);
            box.element.classList.toggle("match", matches);
            count += matches;
            if (matches && box.left >= countedUntil) {
                samples += box.width;
                countedUntil = box.left + box.width;
            }
        }
        const percent = (100 * samples / this.whole.width).toFixed(1);
        this.detail.textContent = words.length ? `The matches are in ${percent}% of the samples.` : "";
        return count;
    }
}

function startFlameGraph() {
    const graph = document.querySelector(".flame");
    if (!graph)
        return;

    const flame = new FlameGraph(graph);
    const controls = element("div", "controls");
    controls.append(
        button("\u2212", "Zoom out to the caller", () => flame.zoom(flame.root.parent)),
        button("Reset", "Show all samples", () => flame.zoom(flame.whole)),
        element("span", "soft hint", "Click a box to zoom. Keys: arrows, Enter, \u2212 0."));
    graph.parentElement.before(controls);
    graph.parentElement.after(flame.detail);
    searchables.push({title: "CPU", id: "cpu", search: words => flame.search(words)});
}

startFlameGraph();
