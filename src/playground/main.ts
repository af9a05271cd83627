// The page at /. The server sends only the files that src/server/routes/playground.ts lists.
import { Chat } from './chat.js'
import { Connection } from './connection.js'
import { startStagesView } from './stages-view.js'
import { startTokenizerView } from './tokenizer-view.js'

const connection = new Connection()
startTokenizerView(connection, new Chat(connection))
void startStagesView(connection)
connection.start()
