// Fits the page into Airflow's UI, which shows it in a frame. Opened by itself, the page is its own parent.
{
  const outer = parent.document;

  const followTheme = () => {
    const theme = ["dark", "light"].find((name) => outer.documentElement.classList.contains(name));
    document.documentElement.style.colorScheme = theme ?? "";
  };
  followTheme();
  new MutationObserver(followTheme).observe(outer.documentElement, { attributeFilter: ["class"] });

  // A link in the frame cannot replace the page around it, so Airflow's own document follows it.
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[target=_top]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    Object.assign(outer.createElement("a"), { href: link.href }).click();
  });
}
