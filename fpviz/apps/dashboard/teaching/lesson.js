// A lesson's panel. The server escapes a teacher's text before it becomes one of `parts`.

export function render({model, el}) {
  const root = document.createElement("article")
  root.innerHTML = `
    <section class="reading"></section>
    <section class="prediction"></section>
    <section>
      <h3>Try it</h3>
      <label for="slider"><span></span><b></b></label>
      <input id="slider" type="range" min="0" step="1">
      <div class="bars" aria-hidden="true"></div>
      <p class="readout" role="status"></p>
    </section>
    <section class="outcome" aria-live="polite"></section>
    <section class="repair"></section>`
  el.append(root)
  const find = selector => root.querySelector(selector), slider = find("input"), shown = {}

  root.addEventListener("click", event => {
    const {action, item} = event.target.closest("[data-action]")?.dataset ?? {}
    if (action) model.send_msg({action, item: Number(item)})
  })
  const showValue = () => {
    const text = model.slider.values?.[slider.value] ?? ""
    find("label b").textContent = text
    slider.setAttribute("aria-valuetext", text)
  }
  let wanted = null // Until the server agrees, its echoes of earlier moves are ignored.
  slider.addEventListener("input", () => {
    wanted = +slider.value
    showValue()
  })
  slider.addEventListener("change", () => model.send_msg({action: "slide", item: +slider.value}))

  const showSlider = () => {
    const {label = "", values = [""], index = 0} = model.slider
    find("label span").textContent = label
    root.style.setProperty("--stops", values.length)
    slider.max = values.length - 1
    if (wanted === index) wanted = null
    slider.value = wanted ?? index
    showValue()
  }
  const showParts = () => {
    const opened = model.parts.reading !== shown.reading
    for (const [name, html] of Object.entries(model.parts)) {
      if (html === shown[name]) continue
      const part = find(`.${name}`), buttons = () => [...part.querySelectorAll("button")]
      const focused = buttons().indexOf(part.querySelector(":focus"))
      part.innerHTML = shown[name] = html
      buttons()[focused]?.focus()
      const news = html && ["outcome", "repair"].includes(name)
      if (news) find(".repair").scrollIntoView({block: "nearest"})
    }
    if (opened) {
      root.scrollTop = 0
      wanted = null
      showSlider()
    }
  }
  model.on("slider", showSlider)
  model.on("parts", showParts)
  showParts()
}
