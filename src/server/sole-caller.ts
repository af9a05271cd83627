import { TokenductError } from '../core/errors.js'
import { type ModelHandle, unknownModel } from '../ingress/job.js'
import type { Caller } from '../pipeline/caller.js'
import { type Responses, SOLE_OWNER } from '../tenants/responses.js'

/** The one user of a server without keys. `socket` names the WebSocket whose unstored responses it may build on. */
export const soleCaller = (responses: Responses, served: ModelHandle, socket?: string): Caller => ({
  tenant: '',
  takesServedModel: true,
  permit: () => undefined,
  recorder: () => responses.recorder(SOLE_OWNER, socket),
  lease(name = '') {
    const { code, message, param } = unknownModel(name, served)
    return Promise.reject(new TokenductError(code, message, { param }))
  },
})
