import type { Checkpoint } from './checkpoint.js'
import type { OnnxGraph } from './onnx-graph.js'
import type { WeightPart, WeightRecipe } from './runtime.js'

export type Quantization = 'none' | 'int8'

/** Columns that share a scale. */
const QUANTIZATION_BLOCK = 32
/** Makes MatMulNBits quantize its input too, row by row, and multiply integers. Without it, 8 bits are very slow. */
const INT8_ACCURACY_LEVEL = 4

/** A constant of [rows, columns] in the graph. */
export interface Matrix {
  values: string
  /** Present when the values are quantized. */
  scales: string | undefined
  rows: number
  columns: number
}

/** Tensors to be stacked in order: each one's name and number of rows. */
export type Stack = readonly (readonly [name: string, rows: number])[]

/** Puts a checkpoint's tensors in a graph, and holds the operators that depend on how they are stored. */
export class Weights {
  /** What the native side must load for the graph. */
  readonly recipes: WeightRecipe[] = []
  readonly checkpoint: Checkpoint
  readonly #graph: OnnxGraph
  readonly #quantization: Quantization

  constructor(graph: OnnxGraph, checkpoint: Checkpoint, quantization: Quantization) {
    this.#graph = graph
    this.checkpoint = checkpoint
    this.#quantization = quantization
  }

  /** Always fp32. */
  vector(stack: Stack): string {
    const parts = stack.map(([name, rows]) => ({ ...this.checkpoint.tensor(name, [rows]), rows, transposed: false }))
    return this.#add(parts, 1, [totalRows(stack)]).name
  }

  /** A `transposed` tensor is stored as [columns, rows]. An `exact` one is never quantized. */
  matrix(stack: Stack, columns: number, { transposed = false, exact = false } = {}): Matrix {
    const parts = stack.map(([name, rows]) => ({
      ...this.checkpoint.tensor(name, transposed ? [columns, rows] : [rows, columns]),
      rows,
      transposed,
    }))
    const rows = totalRows(stack)
    if (exact || this.#quantization === 'none') {
      return { values: this.#add(parts, columns, [rows, columns]).name, scales: undefined, rows, columns }
    }
    const blocks = Math.ceil(columns / QUANTIZATION_BLOCK)
    const { name, scalesName } = this.#add(parts, columns, [rows, blocks, QUANTIZATION_BLOCK], QUANTIZATION_BLOCK)
    return { values: name, scales: this.#graph.external(scalesName, 'float32', [rows, blocks]), rows, columns }
  }

  /** input × matrixᵀ + bias */
  project(input: string, { values, scales, rows, columns }: Matrix, bias?: string): string {
    const graph = this.#graph
    const product =
      scales === undefined
        ? graph.apply('Gemm', [input, values], { transB: 1 })
        : graph.apply('com.microsoft.MatMulNBits', [input, values, scales], {
            K: columns,
            N: rows,
            bits: 8,
            block_size: QUANTIZATION_BLOCK,
            accuracy_level: INT8_ACCURACY_LEVEL,
          })
    return bias === undefined ? product : graph.apply('Add', [product, bias])
  }

  /** The matrix's rows at `indices`. */
  lookUp(indices: string, { values, scales, columns }: Matrix): string {
    const graph = this.#graph
    if (scales === undefined) return graph.apply('Gather', [values, indices])
    const blockScales = graph.apply('Unsqueeze', [scales, graph.integers([2])])
    const blocks = graph.apply('com.microsoft.GatherBlockQuantized', [values, indices, blockScales], {
      bits: 8,
      block_size: QUANTIZATION_BLOCK,
      gather_axis: 0,
      quantize_axis: 2,
    })
    const padded = graph.apply('Flatten', [blocks])
    return graph.apply('Slice', [padded, graph.integers([0]), graph.integers([columns]), graph.integers([1])])
  }

  #add(parts: WeightPart[], columns: number, shape: number[], blockSize = 0): WeightRecipe {
    const name = this.#graph.newName(parts[0]!.name)
    this.#graph.external(name, blockSize === 0 ? 'float32' : 'uint8', shape)
    const recipe = { name, shape, columns, parts, blockSize, scalesName: `${name}.scales` }
    this.recipes.push(recipe)
    return recipe
  }
}

const totalRows = (stack: Stack): number => stack.reduce((sum, [, rows]) => sum + rows, 0)
