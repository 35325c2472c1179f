/** What an element can hold. Strings become text; false, null and undefined become nothing. */
type Child = Node | string | number | false | null | undefined | Child[];

/** A colour, by its class in base.css. */
type Tone = "muted" | "accent" | "good" | "warn" | "bad" | "blue" | "violet";

/** What routing reads of a message that is to be explained or published. */
interface Draft {
  key?: string;
  headers?: Table;
  typed?: TypedHeaders;
  properties?: Table;
}

interface Page {
  /** A segment that starts with a colon is passed to `render`. */
  path: string;
  /** The signal ends when the page is left. */
  render: (signal: AbortSignal, ...params: string[]) => Child;
  needs?: Parameters<typeof import("../static/lib/session.js").may>[0];
  menu?: { group: string; label: string; key?: string };
}

/** Source text access, which TypeScript's own library lacks. */
interface JSON {
  parse(
    text: string,
    reviver: (this: object, key: string, value: unknown, context: { source?: string }) => unknown,
  ): any;
  rawJSON(text: string): unknown;
}
