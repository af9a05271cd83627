// Holds a real server, in fp32, to the Python libraries that its users bring. Arguments go to pytest.
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { pythonWith } from '../../bench/support/python.js'
import { cli, listening, start } from '../../bench/support/servers.js'
import { SMOLLM2 } from '../support/models.js'

const PACKAGES = [
  'accelerate==1.16.0',
  'datasets==5.2.0',
  'lm_eval[api]==0.4.13',
  'openai==3.76.1',
  'pytest==9.2.0',
  'torch==2.16.0',
  'transformers==5.27.1',
]
const FP32 = ['--device', 'cpu', '--quantization', 'none']

const python = `${pythonWith(...PACKAGES)}/python`
const server = await listening([cli, 'serve', SMOLLM2, ...FP32, '--port', 0, '--log-level', 'warn'])
console.log(PACKAGES.join(' '))
const pytest = start(python, ['-m', 'pytest', '-p', 'no:cacheprovider', ...process.argv.slice(2)], {
  cwd: fileURLToPath(new URL('.', import.meta.url)),
  // The server has put the model in the cache, so nothing else needs the network.
  env: { ...process.env, CONFORMANCE_URL: server.url, HF_HUB_OFFLINE: '1' },
  stdio: 'inherit',
})
const [status] = await once(pytest, 'exit')
await server.stop()
process.exitCode = status ?? 1
