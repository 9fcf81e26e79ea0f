// @ts-check
// Conveniences only: every page works without them, so their controls start hidden.

/**
 * @param {string} selector
 * @param {(control: HTMLElement) => unknown} action
 */
function onClick(selector, action) {
  for (const control of document.querySelectorAll(selector)) {
    if (control instanceof HTMLElement) {
      control.hidden = false;
      control.addEventListener("click", () => action(control));
    }
  }
}

onClick("[data-copy]", async (button) => {
  const code = button.previousElementSibling;
  if (!code) return;
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from pages on plain HTTP.
    getSelection()?.selectAllChildren(code);
    button.textContent = "Selected";
  }
  setTimeout(() => {
    button.textContent = "Copy";
  }, 2000);
});

onClick("[data-back]", () => history.back());

onClick("[data-select-all]", (label) => {
  const isChecked = label.querySelector("input")?.checked ?? false;
  for (const box of document.querySelectorAll("input[name=version]")) {
    if (box instanceof HTMLInputElement) box.checked = isChecked;
  }
});
