// Finds a search's matches in a text, whatever its case and accents.

export type Span = [start: number, end: number];

/** Keeps the length of the text, so that a place in the result is the same place in the text. */
function withoutAccents(text: string): string {
  return text.replace(/[^\0-\x7f]/g, (letter) => {
    const bare = letter.normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
    return bare.length === 1 ? bare : letter;
  });
}

/** A tool call's arguments are shown as JSON, where quotes and line breaks are escaped. */
function patternOf(letter: string): string {
  if (letter === " ") return String.raw`(?:\s|\\[nrt])+`;
  const literal = letter.replace(/[$()*+./?[\\\]^{|}]/, "\\$&");
  return `"\\`.includes(letter) ? `\\\\?${literal}` : `${literal}[\u0300-\u036f]*`;
}

/** A match that stands somewhere as a word of its own is not also marked inside other words. */
export function findMatches(text: string, matches: string[]): Span[] {
  const bare = withoutAccents(text);
  const startsWord = ([at]: Span) =>
    !/[a-z][a-z]|[A-Z][A-Za-z]/.test(bare.slice(Math.max(0, at - 1), at + 1));
  const spans = matches.filter(Boolean).flatMap((match) => {
    const pattern = new RegExp(Array.from(withoutAccents(match), patternOf).join(""), "giu");
    const found = Array.from(bare.matchAll(pattern), (m): Span => [m.index, m.index + m[0].length]);
    return found.some(startsWord) ? found.filter(startsWord) : found;
  });
  const merged: Span[] = [];
  for (const span of spans.toSorted((a, b) => a[0] - b[0])) {
    const last = merged.at(-1);
    if (last && span[0] <= last[1]) last[1] = Math.max(last[1], span[1]);
    else merged.push(span);
  }
  return merged;
}
