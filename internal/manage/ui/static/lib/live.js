// Keeps parts of a page current.

import { errorState } from "../components/states.js";
import { ApiError, isOutage, watchers } from "./api.js";
import { h, patch } from "./dom.js";
import { clock } from "./format.js";

const refreshMillis = 5000;
const retryMillis = 2000;

/** A value is marked as old once its successor has been awaited for this long. */
const overdueMillis = 4000;

/** @type {Set<{refresh: () => Promise<void>, repeats: boolean, outage: ApiError | undefined}>} */
const running = new Set();

/** The shell warns for as long as any part of the page cannot be loaded. */
const reportOutage = () => watchers.outage([...running].find((live) => live.outage)?.outage);

/** Reloads everything on the screen, as after a change. */
export function refreshAll() {
  for (const live of running) void live.refresh();
}

document.addEventListener("visibilitychange", () => {
  for (const live of running) if (live.repeats && !document.hidden) void live.refresh();
});

/**
 * A value that is loaded again and again while the tab is visible, until its page is left.
 * @template T
 */
export class Live {
  /** @type {{value: T} | {error: unknown} | undefined} */
  #state;
  /** @type {(() => void)[]} */
  #views = [];
  /** @type {((value: T) => void)[]} */
  #watchers = [];
  #request = new AbortController();
  #timer = 0;
  #loadedAt = 0;
  #old = false;
  /** Why the last load failed, if trying again may help. @type {ApiError | undefined} */
  outage;
  #page;
  #load;

  /**
   * @param {AbortSignal} page
   * @param {(signal: AbortSignal) => Promise<T>} load
   * @param {{repeat?: boolean}} [options] with `repeat: false` it loads again only when asked, or after a change or an outage
   */
  constructor(page, load, { repeat = true } = {}) {
    this.#page = page;
    this.#load = load;
    this.repeats = repeat;
    if (!page.aborted) running.add(this);
    page.addEventListener("abort", () => {
      running.delete(this);
      this.#cancel();
      reportOutage();
    });
    void this.refresh();
  }

  #cancel() {
    clearTimeout(this.#timer);
    this.#request.abort();
  }

  /** Loads now. An answer that is still on its way is dropped, so an old filter cannot win. */
  async refresh() {
    this.#cancel();
    if (this.#page.aborted) return;
    this.#request = new AbortController();
    const { signal } = this.#request;
    const started = performance.now();
    const slept = this.repeats && Date.now() - this.#loadedAt > 60_000;
    this.#timer = setTimeout(() => this.#markOld(), slept ? 0 : overdueMillis);
    const outcome = await this.#load(signal).then(
      (value) => ({ value }),
      (/** @type {unknown} */ error) => ({ error }),
    );
    if (signal.aborted) return;
    clearTimeout(this.#timer);

    // The last good value stays through an outage, marked as old.
    const outage = "error" in outcome && isOutage(outcome.error);
    if (!outage || !this.#state || "error" in this.#state) this.#state = outcome;
    if ("value" in outcome) this.#loadedAt = Date.now();
    this.#old = outage;
    this.outage = outage && outcome.error instanceof ApiError ? outcome.error : undefined;
    reportOutage();
    if (outage || this.repeats) {
      // A costly list is asked for less often, so that watching it takes a small share of a node's time.
      const wait = outage ? retryMillis : Math.max(refreshMillis, 20 * Math.min(performance.now() - started, 1500));
      this.#timer = setTimeout(() => {
        if (!document.hidden || !this.repeats) void this.refresh();
      }, wait);
    }
    for (const view of this.#views) view();
    if ("value" in outcome) for (const watcher of this.#watchers) watcher(outcome.value);
  }

  #markOld() {
    this.#old = true;
    for (const view of this.#views) view();
  }

  /** Calls `watcher` with each value that arrives. @param {(value: T) => void} watcher */
  watch(watcher) {
    this.#watchers.push(watcher);
  }

  /**
   * Builds the rest of a page once its object has arrived, and hides it while the object is gone.
   * @param {(first: T) => Child} build may hold views, lists and forms
   */
  whenLoaded(build) {
    const content = h("div", { class: "stack", hidden: true });
    const element = h(
      "div",
      { class: "stack" },
      this.view(() => null),
      content,
    );
    this.#views.push(() => {
      const state = this.#state;
      content.hidden = !state || "error" in state;
      if (state && "value" in state && !content.hasChildNodes()) patch(content, build(state.value));
    });
    return element;
  }

  /**
   * An element that follows the value. Views do not nest, and forms stay outside them.
   * @param {(value: T) => Child} draw
   * @param {{quiet?: boolean}} [options] a quiet view leaves loading and errors to another
   */
  view(draw, { quiet = false } = {}) {
    const element = h("div", { class: "live" });
    const update = () => {
      const state = this.#state;
      element.ariaBusy = String(!state);
      if (this.#old && state && "value" in state) element.dataset.old = `Out of date: as of ${clock(this.#loadedAt)}`;
      else delete element.dataset.old;
      if (state && "value" in state) patch(element, draw(state.value));
      else if (quiet) patch(element, null);
      else patch(element, state ? errorState(state.error) : h("div", { class: "state muted" }, "Loading…"));
    };
    this.#views.push(update);
    update();
    return element;
  }
}
