const storageKey = "warren.theme";
const themes = ["system", "light", "dark"];

export const currentTheme = () => localStorage.getItem(storageKey) ?? "system";

export function applyTheme() {
  document.documentElement.dataset.theme = currentTheme();
}

export function nextTheme() {
  localStorage.setItem(storageKey, themes[(themes.indexOf(currentTheme()) + 1) % themes.length] ?? "system");
  applyTheme();
}
