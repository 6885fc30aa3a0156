// Zooming and panning by wheel, drag and keys.

import { pan, zoom } from "./state.js";

/** A press that moves less than this many pixels is a click. */
const SLIP = 4;

/**
 * @param {HTMLElement} surface
 * @param {() => DOMRect} plot where the range is on the screen
 * @param {boolean} takesWheel whether the wheel zooms without Ctrl, and so does not scroll
 */
export function navigable(surface, plot, takesWheel) {
  surface.addEventListener(
    "wheel",
    (event) => {
      const { left, width } = plot();
      const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
      if (!isSideways && !takesWheel && !event.ctrlKey) return;
      event.preventDefault();
      const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
      const anchor = Math.min(1, Math.max(0, (event.clientX - left) / width));
      if (isSideways) pan((event.deltaX * pixels) / width);
      else zoom(Math.exp(event.deltaY * pixels * 0.003), anchor);
    },
    { passive: false },
  );

  let [last, isPressed, isDragging] = [0, false, false];
  surface.addEventListener("pointerdown", (event) => {
    [last, isPressed, isDragging] = [event.clientX, event.button === 0, false];
  });
  surface.addEventListener("pointermove", (event) => {
    isPressed &&= event.buttons === 1;
    if (!isPressed || (!isDragging && Math.abs(event.clientX - last) < SLIP)) return;
    // Capturing the pointer also keeps the release from clicking the row under it.
    surface.setPointerCapture(event.pointerId);
    pan((last - event.clientX) / plot().width);
    [last, isDragging] = [event.clientX, true];
  });

  /** @type {Record<string, () => void>} */
  const keys = {
    ArrowLeft: () => pan(-0.2),
    ArrowRight: () => pan(0.2),
    "+": () => zoom(0.5),
    "=": () => zoom(0.5),
    "-": () => zoom(2),
  };
  surface.addEventListener("keydown", (event) => {
    if (
      event.defaultPrevented ||
      event.ctrlKey ||
      event.altKey ||
      event.metaKey ||
      !keys[event.key]
    )
      return;
    event.preventDefault();
    keys[event.key]();
  });
}
