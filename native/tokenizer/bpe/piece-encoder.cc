#include "tokenizer/bpe/piece-encoder.h"

namespace tokenduct::tokenizer {

void PieceEncoder::Prepare() {
  if (std::exchange(is_prepared_, true)) return;
  constexpr size_t kAhead = 16;
  const auto tokens = whole_tokens_.merged();
  // Low ids are the frequent tokens. They go in last, so they are the ones that a full line keeps.
  for (size_t i = tokens.size(); i-- > 0;) {
    if (i >= kAhead) {
      const PaddedText later = whole_tokens_.TextOf(tokens[i - kAhead]);
      cache_.PrefetchLine(PieceCache::LineOf(PieceCache::KeyOf(later.data(), tokens[i - kAhead].size)));
    }
    const uint32_t padded_ids[4] = {tokens[i].id};
    cache_.Insert(whole_tokens_.TextOf(tokens[i]), {padded_ids, 1});
  }
}

void PieceEncoder::Encode(PaddedText text, const PieceBatch& batch, Buffer<uint32_t>& ids) {
  const uint32_t count = batch.count;
  PieceCache::Key keys[PieceBatch::kCapacity];
  uint32_t lines[PieceBatch::kCapacity];
  uint32_t long_pieces[PieceBatch::kCapacity];
  uint32_t long_count = 0;
  // The first pass asks for every line, so that the second finds them loaded.
  for (uint32_t i = 0; i < count; ++i) {
    keys[i] = PieceCache::KeyOf(text.data() + batch.bounds[i], batch.bounds[i + 1] - batch.bounds[i]);
    lines[i] = PieceCache::LineOf(keys[i]);
    cache_.PrefetchLine(lines[i]);
    if (batch.bounds[i + 1] - batch.bounds[i] > PieceCache::kMaxKeyBytes) long_pieces[long_count++] = i;
  }
  // A long piece lies outside its line, which is a second wait.
  for (uint32_t i = 0; i < long_count; ++i) cache_.PrefetchSpilled(keys[long_pieces[i]], lines[long_pieces[i]]);
  uint32_t* out = ids.Reserve(batch.bounds[count]);
  for (uint32_t i = 0; i < count; ++i) {
    const std::string_view piece(text.data() + batch.bounds[i], batch.bounds[i + 1] - batch.bounds[i]);
    if (uint32_t* const end = cache_.Find(keys[i], lines[i], piece, out)) [[likely]] {
      out = end;
    } else {
      gaps_.push_back({static_cast<size_t>(out - ids.data()), piece.size()});
      missed_text_.Append(piece);
      out += piece.size();
    }
  }
  ids.EndAt(out);
  // A piece that recurs before its first miss is settled misses again, so the wait is bounded.
  constexpr size_t kEnoughGaps = 64, kMostWaitingIds = 4096;
  if (gaps_.size() >= kEnoughGaps || (!gaps_.empty() && ids.size() - gaps_[0].start > kMostWaitingIds)) Settle(ids);
}

void PieceEncoder::Settle(Buffer<uint32_t>& ids) {
  if (gaps_.empty()) return;
  jobs_.clear();
  const char* text = missed_text_.data();
  for (const Gap& gap : gaps_) {
    jobs_.push_back({{text, gap.size}, ids.data() + gap.start, 0});
    text += gap.size;
  }
  MergeJobs();
  ids.EndAt(CloseGaps(ids.data() + ids.size()));
  Discard();
}

void PieceEncoder::Discard() {
  gaps_.clear();
  missed_text_.Trim();
}

void PieceEncoder::MergeJobs() {
  short_jobs_.Clear();
  for (MergeJob& job : jobs_) {
    if (const uint32_t id = whole_tokens_.FindUnmerged(job.piece); id != kNoId) {
      job.ids[job.id_count++] = id;
      continue;
    }
    job.id_count = model_.FirstSymbols(job.piece, job.ids);
    if (job.id_count > kMaxShortPiece) {
      long_merger_.Run(model_, job);
    } else if (job.id_count > 1) {
      short_jobs_.Add(job);
    }
  }
  kernel_.merge_short(model_, short_jobs_);
  for (const MergeJob& job : jobs_) cache_.Insert(job.piece, {job.ids, job.id_count});
}

uint32_t* PieceEncoder::CloseGaps(uint32_t* end) {
  uint32_t* out = jobs_[0].ids + jobs_[0].id_count;
  for (size_t i = 0; i < jobs_.size(); ++i) {
    const uint32_t* const from = jobs_[i].ids + jobs_[i].piece.size();
    const uint32_t* const to = i + 1 < jobs_.size() ? jobs_[i + 1].ids + jobs_[i + 1].id_count : end;
    std::memmove(out, from, static_cast<size_t>(to - from) * sizeof *out);
    out += to - from;
  }
  return out;
}

}  // namespace tokenduct::tokenizer
