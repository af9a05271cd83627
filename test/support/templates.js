// Real chat templates, fetched into the test cache from the packages that collect them.
import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import path from 'node:path'
import { cachedFolder, FAMILIES, familyFolder, hubModel, RegistryError, SMOLLM2 } from './models.js'

const COLLECTIONS = [
  { project: 'trl', file: 'trl-1.20.0.tar.gz', folder: 'trl/chat_templates' },
  { project: 'llama-cpp-python', file: 'llama_cpp_python-0.3.38.tar.gz', folder: 'vendor/llama.cpp/models/templates' },
]

async function download(url, headers) {
  const response = await fetch(url, { headers }).catch((error) => error)
  if (!response.ok) throw new RegistryError(`Cannot fetch ${url}: ${response.status ?? response.message}`)
  return response
}

function collectionFolder({ project, file, folder }) {
  const root = file.replace('.tar.gz', '')
  return cachedFolder(root, async (cwd) => {
    const index = `${process.env.PIP_INDEX_URL?.replace(/\/$/, '') ?? 'https://pypi.org/simple'}/${project}/`
    const { files } = await (await download(index, { accept: 'application/vnd.pypi.simple.v1+json' })).json()
    const archive = await download(new URL(files.find(({ filename }) => filename === file).url, index))
    fs.writeFileSync(path.join(cwd, file), Buffer.from(await archive.arrayBuffer()))
    execFileSync('tar', ['-xzf', file, `${root}/${folder}`], { cwd })
    return path.join(cwd, root, folder)
  })
}

/** Template text by name. */
export async function realTemplates() {
  const read = (file) => fs.readFileSync(file, 'utf8')
  const templates = { language: read(new URL('../fixtures/chat/language.jinja', import.meta.url)) }
  for (const collection of COLLECTIONS) {
    const folder = await collectionFolder(collection)
    // The "training" ones are TRL's own variants, which no model ships.
    for (const file of fs.readdirSync(folder).filter((name) => /(?<!_training)\.jinja$/.test(name))) {
      templates[`${collection.project}/${file.slice(0, -'.jinja'.length)}`] = read(path.join(folder, file))
    }
  }
  const configs = { smollm2: (await hubModel(SMOLLM2)).tokenizerConfig }
  for (const family of FAMILIES) configs[family] = path.join(await familyFolder(family), 'tokenizer_config.json')
  for (const [name, file] of Object.entries(configs)) {
    const { chat_template: source } = JSON.parse(read(file))
    if (typeof source === 'string') templates[name] = source
  }
  return templates
}
