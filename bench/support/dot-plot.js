import { escapeHtml } from '../../dist/loadgen/report/plot.js'

const [WIDTH, ROW_HEIGHT, MARGIN, CHARACTER_WIDTH] = [760, 22, 16, 6.6]
/** Readers with colour blindness can tell these apart. */
const COLOURS = ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#555555']

const text = (x, y, anchor, content) =>
  `<text x="${Math.round(x)}" y="${y}" text-anchor="${anchor}">${escapeHtml(content)}</text>`
const dot = (x, y, column) =>
  `<circle cx="${Math.round(x)}" cy="${y}" r="5" fill="${COLOURS[column]}" fill-opacity=".85"/>`

/** An SVG with a line for each row and a dot for each column, on a logarithmic axis, as figures span several orders. */
export function dotPlot(unit, rows, columns) {
  const labels = Object.keys(rows)
  const logs = Object.values(rows).flatMap((row) =>
    columns.filter((column) => row[column] > 0).map((column) => Math.log10(row[column])),
  )
  const [least, most] = [Math.floor(Math.min(...logs)), Math.floor(Math.max(...logs)) + 1]
  const left = 2 * MARGIN + CHARACTER_WIDTH * Math.max(...labels.map((label) => label.length))
  const xOf = (log) => left + ((log - least) / (most - least)) * (WIDTH - left - 2 * MARGIN)
  const top = columns.length > 1 ? 2 * ROW_HEIGHT : MARGIN
  const bottom = top + ROW_HEIGHT * labels.length
  const parts = []

  let legendX = MARGIN
  for (const [index, column] of columns.length > 1 ? columns.entries() : []) {
    parts.push(dot(legendX + 5, 20, index), text(legendX + 15, 24, 'start', column))
    legendX += 32 + CHARACTER_WIDTH * column.length
  }
  for (let log = least; log <= most; log++) {
    const label = (10 ** log).toLocaleString('en-US', {
      maximumSignificantDigits: 1,
      notation: log >= 6 ? 'compact' : 'standard',
    })
    parts.push(
      `<path d="M${Math.round(xOf(log))} ${top}V${bottom}" stroke="#ccc"/>`,
      text(xOf(log), bottom + 16, 'middle', label),
    )
  }
  for (const [index, label] of labels.entries()) {
    const y = top + ROW_HEIGHT * (index + 0.5)
    parts.push(
      `<path d="M${Math.round(left)} ${y}H${WIDTH - 2 * MARGIN}" stroke="#eee"/>`,
      text(left - MARGIN, y + 4, 'end', label),
    )
    // In reverse, so that the first column's dot lies on top.
    for (const [column, name] of [...columns.entries()].reverse()) {
      if (rows[label][name] > 0) parts.push(dot(xOf(Math.log10(rows[label][name])), y, column))
    }
  }
  parts.push(text((left + WIDTH) / 2, bottom + 36, 'middle', `${unit} (log scale)`))
  const size = `width="${WIDTH}" height="${bottom + 48}"`
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="12" fill="#222"><title>${escapeHtml(unit)}</title><rect ${size} fill="#fff"/>\n${parts.join('\n')}\n</svg>\n`
}
