#include "tokenizer/bpe/piece-encoder.h"

namespace tokenduct::tokenizer {

void PieceEncoder::Encode(PaddedText text, const PieceBatch& batch, Buffer<uint32_t>& ids) {
  misses_.clear();
  uint32_t* end = EmitCached(text.data(), batch, ids.Reserve(batch.bounds[batch.count]));
  if (!misses_.empty()) {
    MergeMisses();
    end = CloseGaps(end);
  }
  ids.EndAt(end);
}

uint32_t* PieceEncoder::EmitCached(const char* text, const PieceBatch& batch, uint32_t* out) {
  const uint32_t count = batch.count;
  PieceCache::Key keys[PieceBatch::kCapacity];
  uint32_t lines[PieceBatch::kCapacity];
  // The first pass asks for every line, so that the second finds them loaded.
  for (uint32_t i = 0; i < count; ++i) {
    keys[i] = PieceCache::KeyOf(text + batch.bounds[i], batch.bounds[i + 1] - batch.bounds[i]);
    lines[i] = PieceCache::LineOf(keys[i]);
    cache_.PrefetchLine(lines[i]);
  }
  for (uint32_t i = 0; i < count; ++i) {
    const std::string_view piece(text + batch.bounds[i], batch.bounds[i + 1] - batch.bounds[i]);
    if (uint32_t* const end = cache_.Find(keys[i], lines[i], piece, out)) [[likely]] {
      out = end;
    } else {
      misses_.push_back({piece, out, 0});
      out += piece.size();
    }
  }
  return out;
}

void PieceEncoder::MergeMisses() {
  short_jobs_.narrow.clear();
  short_jobs_.wide.clear();
  for (MergeJob& job : misses_) {
    if (const uint32_t id = model_.WholePieceId(job.piece); id != kNoId) {
      job.ids[job.id_count++] = id;
    } else if (job.piece.size() <= kMaxShortPiece) {
      short_jobs_.Add(job);
    } else {
      long_merger_.Run(model_, job);
    }
  }
  kernel_.merge_short(model_, short_jobs_);
  for (const MergeJob& job : misses_) cache_.Insert(job.piece, {job.ids, job.id_count});
}

uint32_t* PieceEncoder::CloseGaps(uint32_t* end) {
  uint32_t* out = misses_[0].ids + misses_[0].id_count;
  for (size_t i = 0; i < misses_.size(); ++i) {
    const uint32_t* const from = misses_[i].ids + misses_[i].piece.size();
    const uint32_t* const to = i + 1 < misses_.size() ? misses_[i + 1].ids + misses_[i + 1].id_count : end;
    std::memmove(out, from, static_cast<size_t>(to - from) * sizeof *out);
    out += to - from;
  }
  return out;
}

}  // namespace tokenduct::tokenizer
