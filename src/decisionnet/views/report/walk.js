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
    let rows = rule.rows.filter(([, , , met]) => met || !onPolicy);
    const narrow = (column) => {
      rows = rows.filter(([seen]) => seen[column] === known.get(rule.given[column]));
    };
    rule.given.forEach((name, column) => known.has(name) && narrow(column));
    for (const [column, name] of rule.given.entries()) {
      if (known.has(name) || !rows.length) continue;
      const places = [...new Set(rows.map(([seen]) => seen[column]))].sort((a, b) => a - b);
      const picked = ask(list, turn++, name, places.map((at) => [at, rule.states[column][at]]));
      if (picked === undefined) return;
      known.set(name, picked);
      narrow(column);
    }
    if (!rows.length) return add(list, "li", "This cannot happen, or is too rare to be listed.");
    const [, best, values] = rows[0];
    const taken = picks[turn] ?? best;
    const item = announce(list, rule.decision, rule.options[best]);
    const row = add(item, "div", undefined, "picks");
    rule.options.forEach((option, place) => {
      const element = button(row, undefined, turn, place, place === taken);
      const value = values[place];
      add(element, "span", option);
      add(element, "b", value === null ? "not allowed" : `${value} ${data.unit}`.trim());
      element.disabled = value === null;
    });
    if (taken !== best) add(item, "p", `What follows supposes ${rule.options[taken]}.`, "dim");
    onPolicy &&= taken === best;
    known.set(rule.decision, taken);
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
