import { h } from "./dom.js";

/** Hands content to the browser as a download. @param {string} name @param {BlobPart} content */
export function saveFile(name, content) {
  const address = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href: address, download: name }).click();
  URL.revokeObjectURL(address);
}
