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

/** @param {(row: HTMLInputElement) => boolean} isWanted */
function selectRows(isWanted) {
  for (const box of document.querySelectorAll("input[name=version]")) {
    if (box instanceof HTMLInputElement) box.checked = isWanted(box);
  }
}

onClick("[data-select-all]", (label) => selectRows(() => label.querySelector("input")?.checked ?? false));

const only = document.querySelector("[data-select-only]");
if (only instanceof HTMLSelectElement && only.length > 1) {
  only.hidden = false;
  only.addEventListener("change", () => selectRows((row) => only.value !== "" && row.dataset.reason === only.value));
}
