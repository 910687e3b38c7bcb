// Keeps the parts marked data-live up to date, and shows times in the zone chosen in Airflow's UI.
{
  const REFRESH_MILLISECONDS = 3000;
  const stale = document.getElementById("stale");

  const localizeTimes = (page) => {
    const timeZone = JSON.parse(localStorage.getItem("timezone")) ?? undefined;
    for (const time of page.querySelectorAll("time")) {
      // Swedish dates have the form that Airflow's have.
      time.textContent = new Date(time.dateTime).toLocaleString("sv-SE", { timeZone });
    }
  };

  const update = async () => {
    const response = await fetch(location.href);
    if (!response.ok) throw new Error(await response.text());
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    localizeTimes(fresh);
    const focused = document.activeElement;
    for (const part of document.querySelectorAll("[data-live]")) {
      const next = fresh.getElementById(part.id);
      const inUse = part.querySelector(".target") || getSelection().containsNode(part, true) && `${getSelection()}`;
      if (!inUse && !part.isEqualNode(next)) part.replaceWith(next);
    }
    if (!focused.isConnected) document.getElementById(focused.id)?.focus({ preventScroll: true });
  };

  const keepUpdating = async () => {
    try {
      if (!document.hidden) await update();
      stale.hidden = true;
    } catch (error) {
      stale.textContent = `This page is not up to date. ${error.message}`;
      stale.hidden = false;
    }
    setTimeout(keepUpdating, REFRESH_MILLISECONDS);
  };

  if (document.querySelector("[data-live]")) setTimeout(keepUpdating, REFRESH_MILLISECONDS);
  localizeTimes(document);
}
