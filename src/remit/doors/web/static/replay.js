// Sends a draft policy to be replayed, and shows what comes back beneath it. The draft stays as it was typed.
import { complain, errorOf, post } from "/signin/forms.js";
import { showTimes } from "/static/console.js";

const form = document.getElementById("draft");
const result = document.getElementById("replayed");
const toast = document.getElementById("toast");

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  result.replaceChildren();
  const response = await post(form.action, new URLSearchParams(new FormData(form))).catch(() => null);
  if (response?.ok) {
    result.innerHTML = await response.text();
    showTimes(result);
    toast.hidden = true;
    result.focus();
  } else complain(response ? await errorOf(response) : toast.dataset.offline);
  form.ariaBusy = null;
});
