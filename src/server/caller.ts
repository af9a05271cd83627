import type { Caller } from '../pipeline/caller.js'
import type { Service } from './calls.js'

/** Made for each request, so that a WebSocket follows its key's limits. `socket` may hold responses to build on. */
export function callerOf({ identity, context }: Service, socket?: string): Caller {
  const { key } = identity
  return {
    tenant: key.name,
    permit: () => context.limiter.permit(identity),
    recorder: () => context.responses.recorder(key.name, socket, identity.sessionId),
    takesServedModel: identity.sessionId === undefined,
    lease: (name) => context.models.lease(identity, name),
  }
}
