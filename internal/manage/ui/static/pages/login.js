import { field, form, input } from "../components/form.js";
import { brand } from "../components/shell.js";
import { notice } from "../components/states.js";
import { ApiError } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { notLoggedIn } from "../lib/reasons.js";
import { logIn } from "../lib/session.js";
import { beginSignOn, offersSignOn } from "../lib/sign_on.js";

/**
 * The address stays as it is, so a shared link opens after the login.
 * @param {() => void} onLoggedIn
 * @param {string} [reason] why the last session ended
 */
export function loginPage(onLoggedIn, reason) {
  document.title = "Log in · Warren";
  const username = input({ required: true, autocomplete: "username" });
  const password = input({ required: true, type: "password", autocomplete: "current-password" });

  async function submit() {
    try {
      await logIn(username.value, password.value);
    } catch (error) {
      password.select();
      const vague = error instanceof ApiError && error.message === notLoggedIn;
      throw vague ? new Error("That username and password do not match. Check both and try again.") : error;
    }
    onLoggedIn();
  }

  const fields = [reason && notice("warn", reason), field("Username", username), field("Password", password)];
  const card = h("div", { class: "card stack" }, h("h1", {}, "Log in"), form({ fields, action: "Log in", submit }));
  offersSignOn().then(
    (offered) => offered && card.append(form({ fields: [], action: "Use single sign-on", submit: beginSignOn })),
    () => {}, // the form says so when the node does not answer
  );
  return h("main", { class: "login stack" }, brand(), card);
}
