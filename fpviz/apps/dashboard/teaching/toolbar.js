// The gallery of lessons, and the link to this place. The server escapes the gallery's text.

export function render({model, el}) {
  el.innerHTML = `
    <button class="lessons">Lessons</button>
    <button class="copy" title="A link to this kernel, its settings, the view and the selection. \
It holds no token, and no edits, studies, baseline or brushed elements.">Copy link</button>
    <dialog aria-label="Lessons">
      <form method="dialog">
        <h2>Lessons</h2>
        <p>Read for a minute, make a prediction, bring out the fault, and see its repair.</p>
        <button>Close</button>
      </form>
      <div class="gallery"></div>
    </dialog>`
  const find = selector => el.querySelector(selector), dialog = find("dialog"), copy = find(".copy")

  find(".lessons").addEventListener("click", () => dialog.showModal())
  dialog.addEventListener("click", event => {
    const {action, item} = event.target.closest("[data-action]")?.dataset ?? {}
    if (action) model.send_msg({action, item: Number(item)})
    if (action || event.target === dialog) dialog.close()
  })
  // Keys do in the gallery what the browser has them do, and the page behind it hears none.
  window.addEventListener("keydown", event => dialog.open && event.stopPropagation(), true)
  copy.addEventListener("click", async () => {
    // Over plain HTTP on a LAN, browsers have no clipboard to offer.
    if (!navigator.clipboard) return void prompt("Copy this link:", location.href)
    await navigator.clipboard.writeText(location.href)
    copy.textContent = "Copied"
    setTimeout(() => copy.textContent = "Copy link", 1500)
  })

  model.send_msg({notebook: sessionStorage.getItem("fpviz-notebook") ?? ""})
  sessionStorage.setItem("fpviz-notebook", model.notebook)

  const showGallery = () => {
    const cards = find(".gallery")
    const focused = [...cards.children].indexOf(cards.querySelector(":focus"))
    cards.innerHTML = model.gallery
    cards.children[focused]?.focus()
  }
  const showLink = () => {
    copy.disabled = !model.query
    history.replaceState(history.state, "", model.query ? `?${model.query}` : location.pathname)
  }
  model.on("gallery", showGallery)
  model.on("query", showLink)
  showGallery()
  showLink()
  // A dialog opens only once it is in the document.
  const open = () => el.isConnected ? dialog.showModal() : requestAnimationFrame(open)
  if (model.showing) open()
}
