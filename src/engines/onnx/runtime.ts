import fs from 'node:fs'
import { createRequire } from 'node:module'
import path from 'node:path'
import { messageOf, setupFailed } from '../../core/errors.js'
import { requireAddon } from './addon.js'
import type { Decoder, Device } from './decoder.js'

// These types mirror native/binding/runtime.cc; the headers in native/runtime explain their fields.

export interface DecoderOptions {
  graph: Uint8Array
  weightsFolder: string
  device: Device
  layers: number
  kvHeads: number
  headSize: number
  vocabSize: number
  maxPositions: number
  blocks: number
  blockSize: number
  threads: number
  portableOnly: boolean
}

export interface Runtime {
  loadOnnxRuntime(library: string): void
  OnnxDecoder: new (options: DecoderOptions) => Decoder
}

const LIBRARY_OF_PLATFORM: Partial<Record<NodeJS.Platform, string>> = {
  darwin: 'libonnxruntime.1.dylib',
  win32: 'onnxruntime.dll',
}

function installCommand(): string {
  const manifest = createRequire(import.meta.url)('../../../package.json') as {
    optionalDependencies: Record<string, string>
  }
  // The package's install script only fetches GPU libraries, and its failure is why npm would have dropped it.
  return `npm install --ignore-scripts onnxruntime-node@${manifest.optionalDependencies['onnxruntime-node']}`
}

/** The ONNX Runtime inside the onnxruntime-node that the module `importer` would get. None of its JavaScript is run. */
export function findLibrary(importer: string = import.meta.url): string {
  let root: string
  try {
    root = path.dirname(createRequire(importer).resolve('onnxruntime-node/package.json'))
  } catch (error) {
    const problem = 'The onnx engine needs the package onnxruntime-node, which is not installed.'
    throw setupFailed(`${problem} Run \`${installCommand()}\`.`, error)
  }
  const { platform, arch } = process
  const library = path.join(root, 'bin/napi-v6', platform, arch, LIBRARY_OF_PLATFORM[platform] ?? 'libonnxruntime.so.1')
  if (fs.existsSync(library)) return library
  throw setupFailed(
    `onnxruntime-node has no library for ${platform} on ${arch}: ${library} is missing. ` +
      `Run \`${installCommand()}\`; if it is still missing, the onnx engine cannot run on this system.`,
  )
}

export function loadRuntime(): Runtime {
  const addon = requireAddon<Runtime>()
  const library = findLibrary()
  try {
    addon.loadOnnxRuntime(library)
  } catch (error) {
    const advice = `Reinstall it with \`${installCommand()}\`. On Linux it needs glibc, which Alpine lacks.`
    throw setupFailed(`Cannot load ${library}: ${messageOf(error)}. ${advice}`, error)
  }
  return addon
}
