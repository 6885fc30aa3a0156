// Getting a token: from the server's link, from this browser's storage, or from the person.

import { field, fill, h, problem } from "./dom.js";
import { Unauthorized, call, connect } from "./server.js";

const KEY = `resplan token ${location.pathname}`;

export function signOut() {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(KEY);
  location.reload();
}

/** @returns {Promise<Source>} */
export async function signIn() {
  const code = new URLSearchParams(location.hash.slice(1)).get("sign-in");
  /** @type {unknown} */
  let failure;
  if (code) {
    history.replaceState(null, "", "#");
    const keep = (/** @type {{ token: string }} */ { token }) => sessionStorage.setItem(KEY, token);
    await call("sign-in", { method: "POST", body: { code } }).then(
      keep,
      (error) => (failure = error),
    );
  }
  const token = sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
  try {
    if (token) return await connect(token, signOut);
  } catch (error) {
    if (!(error instanceof Unauthorized)) throw error;
    failure = error;
  }
  return ask(failure);
}

/** @param {unknown} failure why the last attempt failed @returns {Promise<Source>} */
function ask(failure) {
  // A link that is pasted into this tab changes only the fragment, which loads nothing.
  addEventListener("hashchange", () => location.hash.includes("sign-in=") && location.reload());
  const token = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const stay = h("input", { type: "checkbox" });
  const message = h("div", {}, Boolean(failure) && problem(failure));
  const form = h(
    "form",
    { class: "card sign-in" },
    h("h1", { class: "brand" }, "resplan"),
    h("p", {}, "Sign in to see the plan and book."),
    field("Token", token),
    h("label", { class: "check" }, stay, "Stay signed in on this browser"),
    message,
    h("button", { class: "primary" }, "Sign in"),
    h(
      "p",
      { class: "hint" },
      "An admin can make you a token. Their own is in ",
      h("code", {}, "admin.token"),
      ", in the server's data directory.",
    ),
  );
  fill(document.body, h("main", {}, form));
  token.focus();
  return new Promise((resolve) => {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      try {
        const secret = token.value.trim();
        if (!/^[\x21-\x7e]+$/.test(secret))
          throw new Error("a token has no spaces or special letters");
        resolve(await connect(secret, signOut));
        (stay.checked ? localStorage : sessionStorage).setItem(KEY, secret);
      } catch (error) {
        fill(message, problem(error));
      }
    });
  });
}
