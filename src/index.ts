import type { Server } from './server/server-handle.js'
import type { ServeOptions } from './server/settings.js'

export { Client, RequestError } from './client/client.js'
export { TokenductError } from './core/errors.js'
export type { KeyOptions } from './tenants/key-settings.js'
export type { ChatMessage, ChatOptions } from './tokenizer/chat.js'
export type { DecodeStream, DecodeStreamOptions } from './tokenizer/decode-stream.js'
export {
  type CountOptions,
  type DecodeOptions,
  type EncodeOptions,
  type Encoding,
  type LoadOptions,
  Tokenizer,
  type TruncateOptions,
} from './tokenizer/tokenizer.js'
export type { ServeOptions, Server }

/** Starts a server, and resolves once its model is loaded. It installs no signal handler. */
export async function serve(options: ServeOptions = {}): Promise<Server> {
  // Loaded late, so that a program that wants only the tokenizer does not pay for the server.
  const [{ startServer }, { resolveSettings }] = await Promise.all([
    import('./server/serve.js'),
    import('./server/settings.js'),
  ])
  const { url, close } = await startServer(resolveSettings(options))
  return { url, close }
}
