// Walks the policy. Names only ever reach the page through textContent.
"use strict";
const data = JSON.parse(document.getElementById("walk-data").textContent);
const root = document.getElementById("walk");
let picks = []; // What the reader picked at each turn. A gap means "as the policy says".

function add(parent, name, text, className) {
  const element = parent.appendChild(document.createElement(name));
  if (text !== undefined) element.textContent = text;
  if (className) element.className = className;
  return element;
}

function button(parent, text, turn, place, pressed) {
  const element = add(parent, "button", text);
  element.type = "button";
  element.id = `pick-${turn}-${place}`;
  element.setAttribute("aria-pressed", String(pressed));
  element.addEventListener("click", () => {
    picks = picks.slice(0, turn);
    picks[turn] = place;
    draw();
    document.getElementById(element.id).focus();
  });
  return element;
}

// Offers [place, label] pairs. Returns the place picked, or undefined while it waits.
function ask(list, turn, name, offered) {
  const item = add(list, "li", undefined, "observe");
  const picked = offered.length === 1 ? offered[0][0] : picks[turn];
  add(item, "p", offered.length === 1 ? `${name} can only be:` : `What was seen of ${name}?`);
  const row = add(item, "div", undefined, "picks");
  for (const [place, label] of offered) button(row, label, turn, place, place === picked);
  return picked;
}

function announce(list, decision, option) {
  const item = add(list, "li", undefined, "decide");
  add(add(item, "p", `${decision}: choose `), "strong", option);
  return item;
}

function walkRules(list) {
  const known = new Map();
  let turn = 0;
  let onPolicy = true;
  for (const rule of data.rules) {
    const paths = rule.paths && (rule.paths.anywhere || onPolicy) ? rule.paths : null;
    const rows = Object.keys(paths ? paths.values : {}).map((key) => key.split(",").map(Number));
    const fits = (row) => paths.over.every((node, at) => (known.get(node) ?? row[at]) === row[at]);
    for (const node of [...rule.given].reverse().filter((each) => !known.has(each))) {
      const [name, states] = data.nodes[node];
      const possible = paths && new Set(rows.filter(fits).map((row) => row[paths.over.indexOf(node)]));
      const offered = [...states.entries()].filter(([place]) => !possible || possible.has(place));
      const picked = ask(list, turn++, name, offered);
      if (picked === undefined) return;
      known.set(node, picked);
    }
    const here = (table) => rule.given.reduce((part, node) => part[known.get(node)], table);
    const values = paths && paths.values[paths.over.map((node) => known.get(node)).join()];
    const [name, options] = data.nodes[rule.node];
    const best = here(rule.choices);
    if (best < 0) return add(list, "li", "This cannot happen.");
    const taken = picks[turn] ?? best;
    const item = announce(list, name, options[best]);
    const row = add(item, "div", undefined, "picks");
    options.forEach((option, place) => {
      const element = button(row, undefined, turn, place, place === taken);
      add(element, "span", option);
      element.disabled = !here(rule.allowed)[place];
      if (element.disabled) add(element, "b", "not allowed");
      else if (values) add(element, "b", `${values[place]} ${data.unit}`.trim());
    });
    if (!values) add(item, "p", "There are too many paths by now to give each one's values.", "dim");
    if (taken !== best) add(item, "p", `What follows supposes ${options[taken]}.`, "dim");
    onPolicy &&= taken === best;
    known.set(rule.node, taken);
    turn++;
  }
  add(list, "li", data.whole ? "Nothing more to decide." : "Later decisions are not listed here.", "dim");
}

function walkSteps(list) {
  let step = data.steps[0];
  for (let turn = 0, unasked = 0; unasked < 12; turn++) {
    if (!step.then.length) return add(list, "li", "Nothing more to decide.", "dim");
    const offered = step.then.map(([seen], place) => [place, seen]);
    const picked = offered.length === 1 ? 0 : ask(list, turn, step.sees, offered);
    if (picked === undefined) return;
    unasked = offered.length === 1 ? unasked + 1 : 0;
    if (!(step = data.steps[step.then[picked][1]])) break;
    announce(list, step.decision, step.option);
  }
  add(list, "li", "Later decisions are not listed here.", "dim");
}

function draw() {
  root.replaceChildren();
  (data.steps ? walkSteps : walkRules)(add(root, "ol"));
}

draw();
addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll("details")) folded.open = true;
});
