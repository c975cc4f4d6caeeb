// The source pane: Panel's bundled Ace, with a tab for each file and heat on the operators.
// People's text enters the page only as `textContent`, `title` or Ace's own document.

const OPERATOR = /^(\w+|[-+*/<>=!]=|\+\+|--|.)/u
const ROOM_FOR_A_LABEL = 48 // A line up to this long leaves room for words on its right.

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), {className, textContent: text})
}

// Maps rows of the analysed text to rows of the edited one; edited rows map to nothing.
function rowMap(before, after) {
  const most = Math.min(before.length, after.length)
  let head = 0, tail = 0
  while (head < most && before[head] === after[head]) head++
  while (tail < most - head && before.at(-1 - tail) === after.at(-1 - tail)) tail++
  return row =>
    row < head ? row : row >= before.length - tail ? row + after.length - before.length : null
}

// Columns arrive as characters counted from 1. Ace counts UTF-16 units from 0.
function place(mark, row, line) {
  const start = [...line].slice(0, mark.column - 1).join("").length
  const text = line.slice(start).match(OPERATOR)?.[0] ?? " "
  return {...mark, row, text, range: new ace.Range(row, start, row, start + text.length)}
}

export function render({model, el}) {
  const tabs = element("div", "tabs"), area = element("div", "area"), palette = element("style", "")
  el.append(palette, tabs, area)
  const editor = ace.edit(area, {
    fontSize: 13,
    fontFamily: "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace",
    showPrintMargin: false,
    showFoldWidgets: false,
    displayIndentGuides: false,
    highlightActiveLine: false,
    highlightGutterLine: false,
    highlightSelectedWord: false,
    theme: "ace/theme/github_light_default",
  })
  editor.renderer.attachToShadowRoot()
  editor.commands.addCommand({
    name: "run",
    bindKey: {win: "Ctrl-Enter", mac: "Command-Enter"},
    exec: () => model.send_msg({kind: "run"}),
    readOnly: true,
  })

  const sessions = new Map() // Every file of every kernel keeps its own undo history.
  let current = null, placed = [], replacing = false, undecorate = []

  const isSelected = mark => mark.sites.includes(model.selected)

  const drawOperators = (_, layer, session, config) => {
    for (const mark of placed) {
      if (mark.row < config.firstRow || mark.row > config.lastRow) continue
      // Ace cannot colour part of a token, so the mark covers the operator and repeats its text.
      const style = `--text: ${JSON.stringify(mark.text)}; --heat: ${mark.colour ?? "white"};`
      const classes = ["operator", mark.heat > 0.45 && "dark", !mark.colour && "idle"]
      if (isSelected(mark)) classes.push("selected")
      else if (mark.sites.some(site => model.heat.origins.includes(site))) classes.push("blamed")
      const range = mark.range.toScreenRange(session)
      layer.drawSingleLineMarker([], range, classes.filter(Boolean).join(" "), config, 0, style)
    }
  }

  function newSession(draft, file, key) {
    const session = ace.createEditSession(file.text, `ace/mode/${file.workload ? "toml" : "c_cpp"}`)
    session.setOptions({useWorker: false, newLineMode: "unix", tabSize: 4})
    session.addDynamicMarker({update: drawOperators}, true)
    session.file = file
    let waiting = false // A paste over a selection is two changes, and one message.
    session.on("change", () => {
      if (replacing || waiting) return
      waiting = true
      queueMicrotask(() => {
        waiting = false
        const text = session.getValue()
        model.send_msg({kind: "edit", draft, name: file.name, text})
        decorate()
        sessionStorage.setItem(key, JSON.stringify({text, original: session.file.original}))
      })
    })
    // The server forgets a tab that reloads or loses its connection, but the browser remembers.
    const kept = JSON.parse(sessionStorage.getItem(key))
    if (file.editable && kept?.original === file.original && kept.text !== file.text) {
      session.doc.setValue(kept.text)
      session.selection.moveTo(0, 0)
    }
    return session
  }

  function sessionOf(file) {
    const draft = model.draft.key, key = JSON.stringify([draft, file.name])
    if (!sessions.has(key)) sessions.set(key, newSession(draft, file, key))
    const session = sessions.get(key)
    // Under the same revision the server only echoes, and the person may have typed on since.
    if (session.file.revision !== file.revision && session.getValue() !== file.text) {
      replacing = true
      session.getUndoManager().startNewGroup()
      session.doc.setValue(file.text) // Unlike the session's own setValue, this can be undone.
      session.selection.moveTo(0, 0)
      replacing = false
      sessionStorage.removeItem(key)
    }
    session.file = file
    return session
  }

  function button(className, text, title, action) {
    return Object.assign(element("button", className, text), {title, onclick: action})
  }

  function show(wanted) {
    const {files} = model.draft
    const file = files.find(file => file.name === wanted) ?? files[0]
    current = file?.name ?? null
    const session = files.map(sessionOf)[files.indexOf(file)] ?? ace.createEditSession("")
    if (editor.session !== session) editor.setSession(session)
    editor.setReadOnly(!file?.editable)
    tabs.replaceChildren(...files.map(({name, edited}) => {
      const className = `tab ${name === current ? "open" : ""} ${edited ? "edited" : ""}`
      return button(className, name, name, () => show(name))
    }), element("span", "gap"))
    const ask = kind => () => model.send_msg({kind, name: current})
    if (file && !file.editable) tabs.append(element("span", "note", "read-only"))
    if (file?.editable && file.workload) {
      const title = "Replace this with invented inputs that fit the kernel. Ctrl+Z undoes it."
      tabs.append(button("action", "Use a starter", title, ask("starter")))
    }
    if (file?.edited) {
      tabs.append(button("action", "Revert", "Drop your edits. Ctrl+Z undoes it.", ask("revert")))
    }
    decorate()
  }

  function decorate() {
    undecorate.forEach(undo => undo())
    undecorate = []
    const {session} = editor, lines = session.doc.getAllLines(), {heat, problem} = model
    const analysed = heat.sources.find(([name]) => name === current)?.[1] ?? ""
    const rowNow = rowMap(analysed.split("\n"), lines)
    placed = heat.marks.flatMap(mark => {
      const row = mark.file === current ? rowNow(mark.line - 1) : null
      return lines[row] === undefined ? [] : [place(mark, row, lines[row])]
    })

    const gutter = (row, className) => {
      session.addGutterDecoration(row, className)
      undecorate.push(() => session.removeGutterDecoration(row, className))
    }
    const band = (row, className) => {
      const id = session.addMarker(new ace.Range(row, 0, row, 1), `band ${className}`, "fullLine")
      undecorate.push(() => session.removeMarker(id))
    }
    const hottest = new Map(placed.toReversed().map(mark => [mark.row, mark.colour]))
    const rules = new Set()
    for (const [row, colour] of hottest) {
      if (!colour) continue
      gutter(row, `heat-${colour.slice(1)}`)
      rules.add(`.heat-${colour.slice(1)} { box-shadow: inset -7px 0 ${colour} }`)
    }
    palette.textContent = [...rules].join("\n")
    const rowsOf = sites =>
      new Set(placed.filter(mark => mark.sites.some(site => sites.has(site))).map(mark => mark.row))
    const room = row => session.getScreenLastRowColumn(row) < ROOM_FOR_A_LABEL ? "labelled" : ""
    rowsOf(new Set(heat.changed)).forEach(row => band(row, "changed"))
    rowsOf(new Set(heat.origins)).forEach(row => band(row, `origin ${room(row)}`))
    rowsOf(new Set([model.selected])).forEach(row => band(row, "chosen"))

    const failing = problem.file === current && problem.line ? [problem.line - 1] : []
    failing.forEach(row => band(row, "failing"))
    session.setAnnotations(failing.map(row => ({row, text: problem.message, type: "error"})))
    area.classList.toggle("stale", model.stale)
    editor.renderer.updateFrontMarkers()
  }

  function reveal(row) {
    if (row !== undefined && !editor.isRowFullyVisible(row)) editor.scrollToLine(row, true, false)
  }

  function showSelected() {
    show(model.heat.marks.find(isSelected)?.file ?? current)
    reveal(placed.find(isSelected)?.row)
  }

  function showProblem() {
    const {file, line} = model.problem
    show(file ?? current)
    if (file && line) reveal(line - 1)
  }

  function markAt({clientX, clientY}) {
    const {row, column} = editor.renderer.screenToTextCoordinates(clientX, clientY)
    return placed.find(mark => mark.range.contains(row, column))
  }

  function select(mark) {
    if (!mark) return
    const next = (mark.sites.indexOf(model.selected) + 1) % mark.sites.length
    model.send_msg({kind: "select", site: mark.sites[next]})
  }

  editor.on("click", event => select(markAt(event)))
  editor.on("guttermousedown", event => {
    const mark = placed.find(mark => mark.row === event.getDocumentPosition().row)
    select(mark)
    if (mark) event.stop()
  })
  editor.on("mousemove", event => {
    const mark = markAt(event), count = mark?.sites.length
    area.title = count > 1 ? `${mark.about} (the worst of ${count} sites)` : mark?.about ?? ""
  })

  model.on("draft", () => show(current))
  model.on(["heat", "stale"], decorate)
  model.on("selected", showSelected)
  model.on("problem", showProblem)
  editor.renderer.on("resize", () => { // What is said about a line takes its room from the editor.
    const {file, line} = model.problem
    const row = file === current && line ? line - 1 : placed.find(isSelected)?.row
    editor.renderer.once("afterRender", () => reveal(row))
  })
  model.on("after_layout", () => editor.resize())
  model.on("remove", () => editor.destroy())
  // Edits live in this tab alone, so the browser asks before it is closed.
  window.onbeforeunload = () => model.draft.unsaved || undefined
  show(null)
  editor.renderer.once("afterRender", () => { // Until it has a size, Ace cannot scroll to a line.
    showSelected()
    showProblem()
  })
}
