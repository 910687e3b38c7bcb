// Sends the files that are dropped on a feed's row, or chosen with its button, and a new feed's first file.
{
  const chooser = document.getElementById("chooser");
  const rowAt = (event) => event.target.closest?.("[data-feed]");
  let chosenFeed;
  // One at a time, because some feeds apply files in order of arrival.
  let queue = Promise.resolve();

  // XMLHttpRequest, because fetch reports no progress.
  const send = (route, feed, file, progress) =>
    new Promise((resolve) => {
      const limit = Number(chooser.dataset.limitMib);
      if (file.size > limit * 2 ** 20) return resolve([false, `The file is over ${limit.toLocaleString("en")} MiB.`]);
      const request = new XMLHttpRequest();
      request.open("POST", `${chooser.dataset.root}/${route}?${new URLSearchParams({ feed, name: file.name })}`);
      request.upload.onprogress = (event) => (progress.value = event.loaded / (event.total || 1));
      request.onloadend = () =>
        resolve([request.status === 201, request.responseText || "It could not be read or sent. Try again."]);
      request.send(file);
    });

  const upload = (feed, files, route = "upload") => {
    for (const file of files) {
      const item = document.getElementById("upload").content.firstElementChild.cloneNode(true);
      const [label, progress, outcome] = item.children;
      label.textContent = `${file.name} → ${feed}`;
      document.getElementById("uploads").append(item);
      item.scrollIntoView({ block: "nearest" });
      queue = queue.then(async () => {
        const [accepted, message] = await send(route, feed, file, progress);
        if (accepted && route === "drafts") return location.assign(message);
        progress.remove();
        outcome.textContent = message;
        outcome.className = accepted ? "muted" : "problem";
      });
    }
  };

  const highlight = (row) => {
    document.querySelector(".target")?.classList.remove("target");
    row?.classList.add("target");
  };

  document.addEventListener("click", (event) => {
    if (!rowAt(event) || !event.target.closest("button")) return;
    chosenFeed = rowAt(event).dataset.feed;
    chooser.click();
  });
  chooser?.addEventListener("change", () => {
    upload(chosenFeed, [...chooser.files]);
    chooser.value = "";
  });
  document.querySelector("#new-feed form")?.addEventListener("submit", (event) => {
    event.preventDefault();
    const { feed, first } = event.target.elements;
    upload(feed.value.trim(), [...first.files], "drafts");
  });
  // Handled everywhere, or a near miss would open the file in place of the page.
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    event.dataTransfer.dropEffect = rowAt(event) ? "copy" : "none";
    highlight(rowAt(event));
  });
  document.addEventListener("dragleave", () => highlight(null));
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    highlight(null);
    if (rowAt(event)) upload(rowAt(event).dataset.feed, [...event.dataTransfer.files]);
  });
}
