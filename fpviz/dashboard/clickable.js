// The server escapes people's text before it becomes `html`.

export function render({model, el}) {
  const pick = event => {
    const item = event.target.closest("[data-item]")
    if (item) model.send_msg(Number(item.dataset.item))
  }
  el.addEventListener("click", pick)
  el.addEventListener("keydown", event => event.key === "Enter" && pick(event))
  const show = () => {
    const focused = el.querySelector(":focus")?.dataset.item
    el.innerHTML = model.html
    el.querySelector(`[data-item="${focused}"]`)?.focus()
  }
  model.on("html", show)
  show()
}
