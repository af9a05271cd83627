import { figure } from './text.js'

export interface Plot {
  title: string
  xLabel: string
  points: readonly (readonly [x: number, y: number])[]
  xTicks: readonly (readonly [x: number, label: string])[]
  /** Fills the area under the line. */
  filled?: boolean
}

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [460, 230, 62, 22, 12, 42]

export const escapeHtml = (text: string): string =>
  text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)

/** Round values from 0 to `most` or just past it. */
export function ticksUpTo(most: number): number[] {
  const rough = (most || 1) / 6
  const power = 10 ** Math.floor(Math.log10(rough))
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough)!
  return Array.from({ length: Math.ceil((most || 1) / step) + 1 }, (_, index) => index * step)
}

const tickLabel = (value: number): string =>
  value > 0 && value < 1 ? String(Number(value.toPrecision(2))) : figure(value)
export const labelled = (ticks: number[]): Plot['xTicks'] => ticks.map((tick) => [tick, tickLabel(tick)])

/** A line plot as inline SVG. The page's style sheet colours it. */
export function plotHtml({ title, xLabel, points, xTicks, filled }: Plot): string {
  const yTicks = ticksUpTo(Math.max(...points.map(([, y]) => y)))
  const floor = HEIGHT - BOTTOM
  const xOf = (x: number): string => (LEFT + (x / xTicks.at(-1)![0]) * (WIDTH - LEFT - RIGHT)).toFixed(1)
  const yOf = (y: number): string => (floor - (y / yTicks.at(-1)!) * (floor - TOP)).toFixed(1)
  const line = points.map(([x, y]) => `${xOf(x)},${yOf(y)}`).join(' ')
  const parts = [
    ...labelled(yTicks).flatMap(([y, label]) => [
      `<line x1="${LEFT}" x2="${WIDTH - RIGHT}" y1="${yOf(y)}" y2="${yOf(y)}"/>`,
      `<text x="${LEFT - 8}" y="${yOf(y)}" dy="4" text-anchor="end">${label}</text>`,
    ]),
    ...xTicks.map(
      ([x, label]) => `<text x="${xOf(x)}" y="${floor + 17}" text-anchor="middle">${escapeHtml(label)}</text>`,
    ),
    `<text x="${(LEFT + WIDTH - RIGHT) / 2}" y="${HEIGHT - 4}" text-anchor="middle">${escapeHtml(xLabel)}</text>`,
    filled ? `<polygon points="${xOf(points[0]![0])},${floor} ${line} ${xOf(points.at(-1)![0])},${floor}"/>` : '',
    `<polyline points="${line}"/>`,
  ]
  const name = escapeHtml(title)
  return `<figure><figcaption>${name}</figcaption><svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${name}">${parts.join('')}</svg></figure>`
}
