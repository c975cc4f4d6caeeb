// Links the source and the heatmap. Text only ever enters the page as text nodes.
const byId = id => document.getElementById(id)
const {metrics, labels, places} = JSON.parse(byId("data").textContent)
const marked = [...document.querySelectorAll("[data-sites]")]
const sitesOf = new Map(marked.map(element => [element, JSON.parse(element.dataset.sites)]))
let metric, selected, order, ranking

function make(tag, ...children) {
  const element = document.createElement(tag)
  element.append(...children)
  return element
}

const longest = labels.reduce((most, label) => Math.max(most, label.length), 16)
byId("rows").parentElement.style.setProperty("--label", `min(${7 * longest + 16}px, 45%)`)
const rows = labels.map((label, site) => {
  const row = make("div", make("span", label), make("div"), make("span"))
  Object.assign(row, {className: "row", role: "option", id: `site-${site}`})
  row.style.setProperty("--site", site)
  row.onclick = () => select(site)
  row.children[1].onmousemove = ({offsetX, target}) => {
    const column = Math.floor(offsetX / target.clientWidth * metric.columns.length)
    target.title = `${places[site]}\n${metric.columns[column]}`
  }
  return row
})

const worstFirst = sites => [...sites].sort((a, b) => metric.sites[b].size - metric.sites[a].size)
const after = (sites, site) => sites[(sites.indexOf(site) + 1) % sites.length]

function ticks(id, marks) {
  byId(id).replaceChildren(...marks.map(([at, label]) => {
    const tick = make("span", label)
    tick.style.left = `${100 * at}%`
    return tick
  }))
}

function draw() {
  metric = metrics[byId("metric").selectedIndex]
  ranking = worstFirst(rows.keys())
  order = byId("ranked").checked ? ranking : [...rows.keys()]
  byId("rows").style.setProperty("--sites", rows.length)
  picture.textContent = `.row div { background-image: url("${metric.picture}"), var(--hatch) }`
  rows.forEach((row, site) => row.lastChild.textContent = metric.sites[site].text)
  byId("rows").replaceChildren(...order.map(site => rows[site]))
  for (const [element, sites] of sitesOf) {
    const {colour, dark, text} = metric.sites[worstFirst(sites)[0]]
    const margin = element.querySelector("b"), painted = margin ?? element
    Object.assign(painted.style, {background: colour || "var(--hatch)", color: dark ? "#fff" : ""})
    painted.title = `${metric.title}: ${text}`
    if (margin) margin.textContent = text.match(/^[-\d]\S*/) ?? ""
  }
  for (const id of ["meaning", "across", "unit"]) byId(id).textContent = metric[id]
  byId("ramp").style.background = `linear-gradient(to right, ${metric.palette})`
  ticks("ticks", metric.ticks)
  ticks("scale", metric.scale)
  select(selected ?? ranking[0])
}

// Only the pane scrolls, so that the page stays where the reader put it.
function reveal(pane, element) {
  const top = element.offsetTop - pane.scrollTop
  if (top < 40 || top > pane.clientHeight - 40) pane.scrollTop += top - pane.clientHeight / 2
}

function select(site) {
  selected = site
  rows.forEach((row, other) => row.ariaSelected = row.classList.toggle("selected", other == site))
  byId("rows").setAttribute("aria-activedescendant", rows[site].id)
  for (const [element, sites] of sitesOf) element.classList.toggle("selected", sites.includes(site))
  const numbers = metrics.map(each =>
    make("div", make("dt", each.title), make("dd", each.sites[site].text)))
  byId("details").replaceChildren(make("h2", places[site]), make("dl", ...numbers))
  reveal(byId("rows"), rows[site])
  const line = document.querySelector(".line.selected")
  if (line) reveal(byId("source"), line)
}

// A macro's or a helper's operator has several sites. Clicks take them in turn.
byId("source").onclick = ({target}) => {
  const sites = sitesOf.get(target.closest("[data-sites]"))
  if (sites) select(after(worstFirst(sites), selected))
}
byId("rows").onkeydown = event => {
  const site = order[order.indexOf(selected) + {ArrowDown: 1, ArrowUp: -1}[event.key]]
  if (site === undefined) return
  event.preventDefault()
  select(site)
}
for (const button of document.querySelectorAll("[data-show]"))
  button.onclick = () => {
    select(Number(button.dataset.show))
    byId("source").scrollIntoView({block: "nearest"})
  }
byId("next").onclick = () => select(after(ranking, selected))
byId("metric").onchange = byId("ranked").onchange = draw
const picture = document.head.appendChild(make("style"))
draw()
