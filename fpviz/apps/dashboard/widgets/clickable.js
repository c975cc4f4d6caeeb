// The server escapes people's text before it becomes `html`.

export function render({model, el}) {
  const pick = event => {
    const {action = "", item} = event.target.closest("[data-item]")?.dataset ?? {}
    if (item) model.send_msg({action, item: Number(item)})
  }
  el.addEventListener("click", pick)
  el.addEventListener("keydown", event => {
    if (event.key === "Enter" && event.target.tagName !== "BUTTON") pick(event)
  })
  const show = () => {
    const stops = () => [...el.querySelectorAll("[data-item], [tabindex]")]
    const focused = el.querySelector(":focus"), at = stops().indexOf(focused)
    el.innerHTML = model.html
    const same = ({dataset}) =>
      dataset.item && dataset.item === focused.dataset.item
      && dataset.action === focused.dataset.action
    if (focused) (stops().find(same) ?? stops().at(Math.min(at, stops().length - 1)))?.focus()
  }
  model.on("html", show)
  show()
}
