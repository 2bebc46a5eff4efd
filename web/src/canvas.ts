// `env.canvas` on a real canvas.

type Pair = [number, number];

/** One call of `env.canvas`, on the canvas of that id. Every number is finite. */
export type Drawing = { canvas: string } & (
  | { kind: "size"; width: number; height: number }
  | { kind: "clear" }
  | { kind: "fillRect" | "strokeRect"; corner: Pair; size: Pair; color: string }
  | { kind: "fillCircle"; center: Pair; radius: number; color: string }
  | { kind: "drawLine"; from: Pair; to: Pair; color: string; width: number }
  | { kind: "fillText"; text: string; at: Pair; font: string; color: string }
);

export type Context = CanvasRenderingContext2D | OffscreenCanvasRenderingContext2D;

/** A canvas's size until the program gives it one. */
export const DEFAULT_SIZE: Readonly<Pair> = [640, 480];
/** Pixels lie outside the program's memory limit, so they have their own. */
const MAX_SIDE = 4096;

/** Carries out a drawing. Throws for a size beyond 4,096 by 4,096. */
export function paint(context: Context, drawing: Drawing): void {
  if ("color" in drawing) {
    // A canvas ignores a style that it cannot read, which must not leave that of the shape before.
    context.fillStyle = context.strokeStyle = "black";
    context.fillStyle = context.strokeStyle = drawing.color;
  }
  switch (drawing.kind) {
    case "size":
      return resize(context, Math.ceil(drawing.width), Math.ceil(drawing.height));
    case "clear":
      return context.clearRect(0, 0, context.canvas.width, context.canvas.height);
    case "fillRect":
      return context.fillRect(...drawing.corner, ...drawing.size);
    case "strokeRect":
      context.lineWidth = 1;
      return context.strokeRect(...drawing.corner, ...drawing.size);
    case "fillCircle":
      context.beginPath();
      context.arc(...drawing.center, drawing.radius, 0, 2 * Math.PI);
      return context.fill();
    case "drawLine":
      if (drawing.width === 0) return;
      context.lineWidth = drawing.width;
      context.beginPath();
      context.moveTo(...drawing.from);
      context.lineTo(...drawing.to);
      return context.stroke();
    case "fillText":
      context.font = "16px serif";
      context.font = drawing.font;
      return context.fillText(drawing.text, ...drawing.at);
  }
}

/** Keeps what has been drawn, as a saved picture does. */
function resize(context: Context, width: number, height: number): void {
  if (width > MAX_SIDE || height > MAX_SIDE) {
    throw new Error(`a canvas is at most ${MAX_SIDE} by ${MAX_SIDE}, not ${width} by ${height}`);
  }
  if (context.canvas.width === width && context.canvas.height === height) return;
  const before = pixels(context);
  Object.assign(context.canvas, { width, height });
  if (before) context.putImageData(before, 0, 0);
}

/** A copy of the picture, unless it has no area. */
export function pixels(context: Context): ImageData | undefined {
  const { width, height } = context.canvas;
  return width * height > 0 ? context.getImageData(0, 0, width, height) : undefined;
}

/** Draws on the page's `<canvas>` of that id. Where there is no page, nobody could see it, and it is dropped. */
export function paintOnPage(drawing: Drawing): void {
  if (typeof document === "undefined") return;
  const element = document.getElementById(drawing.canvas);
  const context = element instanceof HTMLCanvasElement && element.getContext("2d");
  if (!context) throw new Error(`this page has no <canvas> with the id ${JSON.stringify(drawing.canvas)}`);
  if (!element.hasAttribute("width") && !element.hasAttribute("height")) resize(context, ...DEFAULT_SIZE);
  paint(context, drawing);
}
