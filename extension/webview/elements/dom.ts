// The only way in which content reaches the page. A string becomes a text node, never markup.

export type Child = Node | string | false | null | undefined;

export function el<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children) if (child) element.append(child);
  return element;
}

export function button(label: string, onClick: () => void, className = ""): HTMLButtonElement {
  const element = el("button", className, label);
  element.addEventListener("click", onClick);
  return element;
}

export function badge(
  text: string,
  tone: "" | "good" | "bad" | "warning" | "accent" = "",
): HTMLElement {
  return el("span", `badge ${tone}`, text);
}

export function fold(className: string, summary: Child[], ...body: Child[]): HTMLDetailsElement {
  return el("details", className, el("summary", "", ...summary), el("div", "body", ...body));
}

/** A list of names and values, without those that have no value. */
export function fields(entries: Record<string, Child>): HTMLElement {
  const rows = Object.entries(entries).filter(([, value]) => value);
  return el(
    "dl",
    "",
    ...rows.flatMap(([name, value]) => [el("dt", "", name), el("dd", "", value)]),
  );
}

/** The start of a fold's text, on one line. The style sheet draws it, so Find counts it once. */
export function preview(text: string | null | undefined): HTMLElement {
  const element = el("span", "preview");
  element.dataset.text = text?.slice(0, 200) ?? "";
  return element;
}
