// Draws a class diagram as SVG. Dagre places the boxes and routes the arrows.

import { Graph, layout } from "../vendor/dagre/dagre.esm.js";

const SMALLEST_SCALE = 0.75;
const ruler = document.createElement("canvas").getContext("2d");

function widthOf(text, font) {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}

function element(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

function placed({ boxes, arrows }, ranksep) {
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 20, edgesep: 14, ranksep, marginx: 4, marginy: 4 });
  const sized = boxes.map((box) => {
    const size = `${box.instances.toLocaleString("en")} instance${box.instances === 1 ? "" : "s"}`;
    // A link from a class to itself is a line in its box, which is clearer than a loop.
    const loop = arrows.find((each) => each.source === box.iri && each.target === box.iri);
    const lines = loop ? [size, `↻ ${summary(loop.names)}`] : [size];
    const width = Math.max(widthOf(box.name, "600 13px"), ...lines.map((line) => widthOf(line, "11px"))) + 28;
    return { ...box, lines, width, height: 32 + 15 * lines.length };
  });
  const links = arrows.filter((each) => each.source !== each.target);
  const linked = new Set(links.flatMap((each) => [each.source, each.target]));
  for (const box of sized.filter((each) => linked.has(each.iri))) graph.setNode(box.iri, box);
  for (const { source, target, names } of links) {
    const label = summary(names);
    graph.setEdge(source, target, { label, width: widthOf(label, "11px"), height: 14, labelpos: "c" });
  }
  if (linked.size) layout(graph);
  addBelow(graph, sized.filter((each) => !linked.has(each.iri)));
  return graph;
}

// Classes that have no links go in rows of their own, where they are in no arrow's way.
function addBelow(graph, boxes) {
  const size = graph.graph();
  const room = Math.max((size.width ??= 0), 560);
  let [left, top] = [4, size.height ? size.height + 16 : 4];
  for (const box of boxes) {
    if (left + box.width > room) [left, top] = [4, size.height + 12];
    graph.setNode(box.iri, { ...box, x: left + box.width / 2, y: top + box.height / 2 });
    left += box.width + 16;
    size.width = Math.max(size.width, left - 12);
    size.height = Math.max(size.height ?? 0, top + box.height + 4);
  }
}

function summary(names) {
  return names.length > 2 ? `${names[0]} and ${names.length - 1} more` : names.join(", ");
}

// A smooth line that leaves one box at its side, passes through the route's points and enters the other.
function curve(from, to, route) {
  const side = Math.sign(to.x - from.x);
  const port = (box, towards, next) => ({
    x: box.x + (towards * box.width) / 2,
    y: box.y + Math.max(-14, Math.min(14, (next.y - box.y) / 5)),
  });
  const inner = route.slice(1, -1);
  const points = [port(from, side, inner[0]), ...inner, port(to, -side, inner.at(-1))];
  const steps = points.slice(1).map(({ x, y }, n) => {
    const middle = (points[n].x + x) / 2;
    return `C${middle} ${points[n].y} ${middle} ${y} ${x} ${y}`;
  });
  return `M${points[0].x} ${points[0].y}${steps.join("")}`;
}

function drawArrow(graph, ends) {
  const { points, label, x, y } = graph.edge(ends);
  const path = element("path", { d: curve(graph.node(ends.v), graph.node(ends.w), points), "marker-end": "url(#head)" });
  return Object.assign(element("g", { class: "arrow" }, path, element("text", { x, y: y + 4 }, label)), { ends });
}

function drawBox({ iri, url, name, lines, x, y, width, height }, centre, arrows) {
  const top = y - height / 2;
  const box = element(
    "a",
    { href: url, class: iri === centre ? "centre" : "" },
    element("rect", { x: x - width / 2, y: top, width, height, rx: 7 }),
    element("text", { x, y: top + 20, class: "name" }, name),
    ...lines.map((line, n) => element("text", { x, y: top + 36 + 15 * n }, line)),
  );
  for (const [type, fades] of Object.entries({ mouseenter: true, focus: true, mouseleave: false, blur: false })) {
    box.addEventListener(type, () => {
      for (const each of arrows) each.classList.toggle("faded", fades && ![each.ends.v, each.ends.w].includes(iri));
    });
  }
  return box;
}

await document.fonts.ready;
for (const figure of document.querySelectorAll("[data-diagram]")) {
  const diagram = JSON.parse(figure.dataset.diagram);
  const spacious = placed(diagram, 120);
  const graph = spacious.graph().width < figure.clientWidth ? spacious : placed(diagram, 50);
  const { width, height } = graph.graph();
  const arrows = graph.edges().map((ends) => drawArrow(graph, ends));
  const head = { id: "head", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" };
  const svg = element(
    "svg",
    { viewBox: `0 0 ${width} ${height}` },
    element("marker", head, element("path", { d: "M0 0 8 4 0 8Z" })),
    ...arrows,
    ...graph.nodes().map((iri) => drawBox(graph.node(iri), diagram.centre, arrows)),
  );
  Object.assign(svg.style, { maxWidth: `${width}px`, minWidth: `${width * SMALLEST_SCALE}px` });
  figure.firstElementChild.append(svg);
}
