// The API gives some reasons in RabbitMQ's words, which its tools look for. People get sentences.

/** The reason for a refused login, or for none at all. */
export const notLoggedIn = "You are not logged in.";

/** @type {Map<string, string>} */
const sentences = new Map([
  ["Not_Authorized", notLoggedIn],
  ["Not Found", "It does not exist. It may have just been deleted."],
  ["vhost_not_found", "That virtual host does not exist."],
  ["vhost_or_user_not_found", "That user or virtual host does not exist."],
  ["Not management user", "This user has no tag that allows the web UI."],
  ["Not policymaker user", "This needs the policymaker tag."],
  ["Not monitor user", "This needs the monitoring tag."],
  ["Not administrator user", "This needs the administrator tag."],
]);

/** Gives a clause a capital and a full stop. @param {string} text */
const sentence = (text) =>
  text
    .trim()
    .replace(/^[a-z]+ /, (word) => word.charAt(0).toUpperCase() + word.slice(1))
    .replace(/[.?]?$/, (mark) => mark || ".");

/** @param {string} reason */
export const inPlainWords = (reason) =>
  sentences.get(reason) ??
  sentence(
    reason
      .replace(/^Validation failed\s+|^[A-Z_]+ - /, "")
      .replace(/<<"(.*?)">>/g, "“$1”")
      .replace(/^[a-z]+(_[a-z]+)+$/, (code) => code.replaceAll("_", " ")),
  );
