// A slider and a field for each parameter. The field also takes what no stop of the slider gives.

const FITS_A_COLUMN = 16 // Characters, of a name and its value together.

function slider(model, {name, about, stops, text}) {
  const box = document.createElement("div")
  box.innerHTML = `<label><span></span><input spellcheck="false"></label><input type="range">`
  const [field, range] = box.querySelectorAll("input")
  const label = box.querySelector("span")
  box.classList.toggle("expression", !stops.length)
  box.classList.toggle("wide", stops.length > 0 && name.length + text.length > FITS_A_COLUMN)
  label.textContent = name
  label.dataset.help = about ? `${name}: ${about}` : name
  range.ariaLabel = `${name} slider`
  range.max = stops.length - 1
  const send = run => model.send_msg({name, text: field.value, run})
  let waiting = 0 // Arrow keys make a change at each stop, and only the last is run.
  range.oninput = () => field.value = range.ariaValueText = stops[range.value]
  range.onchange = () => {
    send(false)
    clearTimeout(waiting)
    waiting = setTimeout(() => send(true), 200)
  }
  field.onchange = () => send(false)
  field.onkeydown = ({key, ctrlKey, metaKey}) => {
    if (key === "Enter" && !ctrlKey && !metaKey) send(true)
  }
  let shown = null
  box.show = text => {
    field.disabled = model.disabled
    range.disabled = model.disabled || stops.length < 2
    if (text === shown) return // The person may be typing, or dragging.
    field.value = range.ariaValueText = shown = text
    field.title = text
    const distances = stops.map(stop => Math.abs(stop - text) || 0)
    range.value = distances.indexOf(Math.min(...distances))
  }
  return box
}

export function render({model, el}) {
  let made = null
  const all = Object.assign(document.createElement("button"), {className: "link all"})
  const fold = few => {
    el.classList.toggle("few", few)
    el.querySelectorAll("div").forEach((box, at) => box.hidden = few && at >= model.most - 1)
    all.textContent = few ? `All ${model.items.length} parameters` : "Fewer"
  }
  all.onclick = () => fold(!el.classList.contains("few"))
  const show = () => {
    const wanted = JSON.stringify(model.items.map(({name, stops}) => [name, stops]))
    if (made !== wanted) {
      const many = model.items.length > model.most
      el.replaceChildren(...model.items.map(item => slider(model, item)), ...many ? [all] : [])
      fold(many)
    }
    made = wanted
    model.items.forEach(({text}, at) => el.children[at].show(text))
  }
  model.on(["items", "disabled"], show)
  show()
}
