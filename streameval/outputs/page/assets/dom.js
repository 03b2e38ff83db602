// Text enters the page only as text nodes and attribute values, never as markup.

const byId = (id) => document.getElementById(id);

function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter(Boolean));
  return made;
}

// Changes only what differs, so that a refresh keeps the focus, a scroll position and an open menu.
function fill(parent, ...children) {
  children = children.filter(Boolean).map((child) => (child instanceof Node ? child : new Text(child)));
  const olds = [...parent.childNodes];
  olds.forEach((old, index) => {
    const child = children[index];
    if (!child) old.remove();
    else if (old.nodeName !== child.nodeName) old.replaceWith(child);
    else if (old.isEqualNode(child)) return;
    else if (child instanceof Text) old.data = child.data;
    else {
      for (const name of old.getAttributeNames()) if (!child.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of child.attributes) old.setAttribute(name, value);
      fill(old, ...child.childNodes);
    }
  });
  parent.append(...children.slice(olds.length));
}

// Text that a line may break after any underscore, dot or slash, rather than in the middle of a word.
const breakable = (text) =>
  text.split(/(?<=[_./])(?=\p{L})/u).flatMap((part, at) => (at ? [element("wbr"), part] : [part]));

// Attributes that make a click change the user's choices; see app.js.
const choosing = (change) => ({ "data-action": JSON.stringify(change) });

// Legends are ours rather than Plotly's, which would read a model's name as markup.
function legend(id, entries) {
  const key = (colour) => element("i", { style: `--colour: var(--${colour})` });
  fill(byId(id), ...entries.map(([name, colour]) => element("span", {}, key(colour), element("bdi", {}, name))));
}

// A box for a number. A refresh leaves alone what is being typed, and text that `read` makes NaN is marked and not used.
// An empty box gives null.
function listenToBox(box, moment, read, use) {
  box.oninput = () => (box.dataset.typing = "yes");
  box.addEventListener(moment, () => {
    const value = box.value.trim() ? read(box.value) : null;
    box.setAttribute("aria-invalid", Number.isNaN(value));
    if (Number.isNaN(value)) return;
    if (moment === "change") stopTyping(box);
    use(value);
  });
  box.onblur = () => {
    stopTyping(box);
    box.value = box.dataset.shown;
  };
}

function stopTyping(box) {
  delete box.dataset.typing;
  box.removeAttribute("aria-invalid");
}

function showInBox(box, text) {
  box.dataset.shown = text;
  if (!box.dataset.typing && box.value !== text) box.value = text;
}
