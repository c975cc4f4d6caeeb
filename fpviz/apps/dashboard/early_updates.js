// Updates arrive while the page is being built, and a Bokeh widget that gets one before it is drawn
// throws. It can ignore them, since it is drawn from its model as that stands by then.
// This runs in the page's head, as the shell's script comes too late.
{
  const view = Bokeh.require("models/widgets/widget").WidgetView.prototype
  const {connect, disconnect, render} = view, drawn = new WeakSet(), guards = new WeakMap()
  const guarded = slot => {
    if (!guards.has(slot)) guards.set(slot, function (...given) {
      if (drawn.has(this)) return slot.apply(this, given)
    })
    return guards.get(slot)
  }
  view.connect = function (signal, slot) { return connect.call(this, signal, guarded(slot)) }
  view.disconnect = function (signal, slot) { return disconnect.call(this, signal, guarded(slot)) }
  view.render = function () {
    drawn.add(this)
    render.call(this)
  }
}
