document.addEventListener("click", async ({ target }) => {
  const button = target.closest(".command button");
  if (!button) return;
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  await navigator.clipboard.writeText(code.textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

function openLinkedRow() {
  document.getElementById(location.hash.slice(1))?.setAttribute("open", "");
}
addEventListener("hashchange", openLinkedRow);
openLinkedRow();
