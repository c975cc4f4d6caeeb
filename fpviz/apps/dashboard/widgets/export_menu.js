const FIGURE = `
  <label>Size
    <select name="preset">
      <option value="two-column">Two columns (7 in)</option>
      <option value="one-column">One column (3.3 in)</option>
      <option value="slide">Slide (16:9)</option>
    </select>
  </label>
  <div class="formats">
    <button value="pdf">PDF</button><button value="svg">SVG</button>
    <button value="png">PNG</button><button value="csv">CSV</button>
  </div>
  <label><input type="checkbox" name="captioned" checked> Print the caption in these pictures</label>`
const WHOLE = `
  <hr>
  <button value="figure">With data, script, caption (.zip)</button>
  <button value="report">Report of the whole result (.html)</button>
  <button value="everything">Every figure and table (.zip)</button>`

export function render({model, el}) {
  // A popover lies above every card, and Escape or a click elsewhere closes it.
  el.innerHTML = `
    <button class="open" popovertarget="menu">Export</button>
    <div id="menu" popover role="dialog" aria-label="Export">
      ${FIGURE}${model.whole ? WHOLE : ""}<p role="status"></p>
    </div>`
  const [opener, menu, status, preset, captioned] =
    [".open", "#menu", "p", "select", "input"].map(selector => el.querySelector(selector))
  let waiting = false

  menu.addEventListener("beforetoggle", () => {
    const {top, bottom, right} = opener.getBoundingClientRect(), low = bottom > innerHeight - 280
    const above = `auto auto ${innerHeight - top + 4}px`, below = `${bottom + 4}px auto auto`
    menu.style.inset = `${low ? above : below} ${Math.max(right - 280, 8)}px`
    if (!waiting) status.textContent = ""
  })
  menu.addEventListener("click", ({target}) => {
    if (waiting || !target.matches("button")) return
    menu.ariaBusy = waiting = true
    status.textContent = "Drawing…"
    model.send_msg({item: target.value, preset: preset.value, captioned: captioned.checked})
  })
  model.on("msg:custom", ({name, data, problem}) => {
    if (!waiting) return  // It is for another view of this menu.
    menu.ariaBusy = waiting = false
    status.textContent = problem ?? ""
    if (problem) return
    const text = atob(data), bytes = new Uint8Array(text.length)
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at)
    const href = URL.createObjectURL(new Blob([bytes], {type: "application/octet-stream"}))
    Object.assign(document.createElement("a"), {href, download: name}).click()
    setTimeout(() => URL.revokeObjectURL(href), 60_000)
    menu.togglePopover(false)
  })
}
