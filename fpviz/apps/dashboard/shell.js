// The page's theme, keys and hints, and its way back after a reload or a lost connection.

const KEYS = [
  ["] [", "Next and previous worst site (F8 and Shift+F8 in the editor)"],
  ["j k", "Next and previous site in the source"],
  ["1 to 9", "The views"],
  ["i", "Fetch the selected site's worst case, and trace its error"],
  ["p", "Pin the result as the baseline"],
  ["e", "Edit the source. Esc leaves the editor."],
  ["Ctrl+Enter", "Run"],
  ["Ctrl+click, F12", "Go to a header, a macro or a function. Alt+← goes back."],
  ["t", "Light or dark"],
  ["?", "This list"],
  ["Touch and hold", "What a number or a button means"],
]
const MESSAGES = {
  "]": {kind: "step", by: 1, ranked: true},
  "[": {kind: "step", by: -1, ranked: true},
  j: {kind: "step", by: 1, ranked: false},
  k: {kind: "step", by: -1, ranked: false},
  i: {kind: "inspect"},
  p: {kind: "pin"},
}

function pageAround(node) {
  while (node && !node.classList?.contains("page")) node = node.parentNode ?? node.host
  return node
}

const HOLD = 450 // Milliseconds, after which a touch is no tap.

// A mouse hovers for a hint. A finger taps, or holds if a tap would press something.
function addHints(page, hint) {
  let shown = null, waiting = 0
  const show = (target, delay = 200) => {
    if (target === shown) return
    shown = target
    clearTimeout(waiting)
    hint.hidePopover()
    if (target) waiting = setTimeout(() => {
      if (!target.isConnected) return
      hint.textContent = target.dataset.help ?? target.title
      hint.showPopover()
      const box = target.getBoundingClientRect(), {width, height} = hint.getBoundingClientRect()
      hint.style.left = `${Math.max(8, Math.min(box.left, innerWidth - width - 8))}px`
      hint.style.top = `${box.top > height + 14 ? box.top - height - 6 : box.bottom + 6}px`
    }, delay)
  }
  const isTouch = event => event.pointerType === "touch"
  // These events, unlike mouseover and focusin, always leave their shadow roots.
  const targetOf = event => event.composedPath().find(node =>
    node.dataset && (node.dataset.help || (isTouch(event) && node.title))) ?? null
  const on = (name, act) => page.addEventListener(name, act, {capture: name !== "pointerleave"})
  let held = false, touching = false
  on("pointermove", event => isTouch(event) || show(targetOf(event)))
  on("keyup", event => show(event.key === "Tab" ? targetOf(event) : null))
  on("pointerleave", event => isTouch(event) || show(null))
  on("pointercancel", () => show(null))
  on("pointerdown", event => {
    show(null)
    held = false
    touching = isTouch(event)
    if (touching) show(targetOf(event), HOLD)
  })
  on("pointerup", event => {
    if (!isTouch(event)) return
    held = hint.matches(":popover-open")
    if (held) return
    show(null)
    const presses = event.composedPath().some(node => node.matches?.("button, [data-item], .area"))
    if (!presses) show(targetOf(event), 0)
  })
  on("contextmenu", event => touching && shown && event.preventDefault())
  on("click", event => held && isTouch(event) && event.stopPropagation())
}

// Bokeh shows a plot's values to a pointer that moves, and a tap has no movement.
function showValuesOnTap(page) {
  let last = null
  const send = (node, name, {clientX, clientY}) => node.dispatchEvent(
    new PointerEvent(name, {clientX, clientY, pointerType: "touch", isPrimary: true}))
  page.addEventListener("pointerdown", event => {
    if (last) send(last, "pointerout", event)
    last = null
  }, true)
  page.addEventListener("click", event => {
    const [node] = event.composedPath()
    if (event.pointerType === "mouse" || !node.matches(".bk-events")) return
    last = node
    for (const name of ["pointerover", "pointermove"]) send(node, name, event)
  })
}

// On a narrow page the views lie below the source, so a button may change what is out of sight.
function revealOnPress(page) {
  page.addEventListener("click", event => {
    const half = event.composedPath().find(node => node.dataset?.reveals)?.dataset.reveals
    if (!half) return
    const halves = page.shadowRoot.querySelector(".body").shadowRoot.querySelector(".halves")
    const top = node => node.getBoundingClientRect().top
    halves.scrollTop += top(halves.shadowRoot.querySelector(`.${half}`)) - top(halves)
  })
}

function addTheme(model, page) {
  const system = matchMedia("(prefers-color-scheme: dark)")
  const isDark = () => JSON.parse(localStorage.getItem("fpviz-dark")) ?? system.matches
  const apply = () => {
    page.style.colorScheme = isDark() ? "dark" : "light"
    model.send_msg({kind: "theme", dark: isDark()})
  }
  system.addEventListener("change", apply)
  apply()
  return () => {
    localStorage.setItem("fpviz-dark", !isDark())
    apply()
  }
}

// What was sent while the line was down is gone, so the page starts again from what both ends kept.
function addRecovery(model, banner) {
  const kept = sessionStorage.getItem("fpviz-desk")
  const reloaded = performance.getEntriesByType("navigation")[0]?.type === "reload"
  if (kept && kept !== model.desk) model.send_msg({kind: "resume", desk: kept, reloaded})
  const remember = () => sessionStorage.setItem("fpviz-desk", model.desk)
  model.on("desk", remember)
  remember()

  const probe = document.querySelector("script[src*='bokeh']").src
  const retry = async () => {
    const answer = await fetch(probe, {method: "HEAD", cache: "no-store"}).catch(() => null)
    if (answer?.ok) {
      window.onbeforeunload = null
      return location.reload()
    }
    banner.textContent = answer?.status === 403
      ? "The server was restarted. Open its new address in this tab, and your text comes back."
      : "The connection is lost. Your text is kept, and the page returns when the server does."
    banner.showPopover()
    setTimeout(retry, 2000)
  }
  let lost = false
  Bokeh.documents[0].on_event("connection_lost", () => {
    if (!lost) setTimeout(retry, 1000) // Leaving the page loses the connection too.
    lost = true
  })
}

// Bokeh misses a plot's resizing if its parent has measured it first, as when a caption appears in
// a card that has just opened. The plot then keeps its old size, and covers the caption.
function keepPlotsInTheirBoxes() {
  const view = Bokeh.Models.Plot.prototype.default_view.prototype, resized = view.after_resize
  if (Object.hasOwn(view, "after_resize")) return // Another page in this notebook has done it.
  view.after_resize = function () {
    resized.call(this)
    const {width, height} = this.layout?.bbox ?? this.bbox
    if (this.is_displayed && (width !== this.bbox.width || height !== this.bbox.height))
      this.compute_layout()
  }
}

// Bokeh drops all sizes for a moment at each layout, which scrolls a narrow page back to its top.
function keepScrolling() {
  const view = Bokeh.Models.Column.prototype.default_view.prototype, update = view.update_layout
  if (Object.hasOwn(view, "update_layout")) return // Another page in this notebook has done it.
  view.update_layout = function () {
    const body = this.shadow_el.querySelector(".body")
    const halves = body?.shadowRoot?.querySelector(".halves"), top = halves?.scrollTop
    update.call(this)
    if (top && halves.scrollTop !== top) halves.scrollTop = top
  }
}

export function render({model, el}) {
  if (model.standalone) { // Without it, a tablet lays the page out wider and shrinks it.
    const viewport = {name: "viewport", content: "width=device-width, initial-scale=1"}
    document.head.append(Object.assign(document.createElement("meta"), viewport))
  }
  el.innerHTML = `
    <button class="theme" aria-label="Light or dark" data-help="Light or dark. Key: t">◐</button>
    <button class="keys" aria-label="Keys" data-help="What the keys do">?</button>
    <div class="hint" role="tooltip" popover="manual"></div>
    <div class="banner" role="alert" popover="manual"></div>
    <div class="list" popover><h2>Keys</h2><dl>${
      KEYS.map(([keys, meaning]) => `<dt>${keys}</dt><dd>${meaning}</dd>`).join("")
    }</dl></div>`
  const find = selector => el.querySelector(selector)
  find(".keys").popoverTargetElement = find(".list")

  function start() {
    const page = pageAround(el)
    if (!page?.isConnected) return requestAnimationFrame(start)
    const toggleTheme = find(".theme").onclick = addTheme(model, page)
    addHints(page, find(".hint"))
    showValuesOnTap(page)
    revealOnPress(page)
    keepPlotsInTheirBoxes()
    keepScrolling()
    if (model.standalone) addRecovery(model, find(".banner"))
    else page.tabIndex = -1
    page.dataset.lmSuppressShortcuts = true // JupyterLab's own keys would take these.

    const actions = {
      t: toggleTheme,
      "?": () => find(".list").togglePopover(),
      e: () => window.dispatchEvent(new CustomEvent("fpviz-edit", {detail: page})),
    }
    const onKey = event => {
      const {key, ctrlKey, metaKey, altKey} = event, target = event.composedPath()[0]
      const typing = target.matches("input:not([type=range]), select, textarea")
      if (key === "Enter" && (ctrlKey || metaKey)) {
        target.dispatchEvent(new Event("change")) // A field's text counts before the run.
        model.send_msg({kind: "run"})
      } else if (key === "F8") {
        model.send_msg(MESSAGES[event.shiftKey ? "[" : "]"])
      } else if (typing || metaKey || ctrlKey !== altKey) { // Both are AltGr, which makes brackets.
        return
      } else if (Object.hasOwn(actions, key)) {
        actions[key]()
      } else if (Object.hasOwn(MESSAGES, key) || /^[1-9]$/.test(key)) {
        model.send_msg(MESSAGES[key] ?? {kind: "view", at: key - 1})
      } else {
        return
      }
      event.preventDefault()
    }
    (model.standalone ? document : page).addEventListener("keydown", onKey)
  }
  start()
}
