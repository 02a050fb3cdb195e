// What the references of attention and of its gradient are made of.
#pragma once

#include "ops/attention_layout.h"
#include "ops/attention_rounding.h"

namespace ulpgate {

// Of one query with some keys, or of one key with some queries.
struct AttentionScores {
  AttentionScores(const Context& context, const Noisy& products);

  Noisy values;                   // scaled and capped, but not masked
  std::optional<Noisy> squashed;  // under a cap, their tanh
};

// What is added to the scores of a sequence at these places of [heads, queries, keys].
Noisy attention_mask(const Context& context, const AttentionLayout& layout, int64_t batch,
                     const Indices& places);

// The softmax of one query, before it is normalised.
struct AttentionRow {
  KeyRange keys;  // that the others have a value for
  AttentionScores scores;
  Noisy logits;  // the masked scores
  Noisy largest;
  Noisy powers;
  Noisy total;
  int64_t seen;  // keys

  bool sees_no_key() const { return seen == 0; }
};

// One head of q, with its keys and values loaded.
class AttentionHead {
 public:
  AttentionHead(const Context& context, const AttentionLayout& layout, int64_t batch, int64_t head);

  AttentionRow row(int64_t query, Witness witness) const;
  // It leaves the hidden keys out, if they cannot affect the result.
  AttentionRow visible_row(int64_t query, Witness witness) const;
  Noisy output(int64_t query, const AttentionRow& row, Witness witness) const;
  Noisy logsumexp(const AttentionRow& row) const;

  // As far as the sequence goes.
  const HeadMatrix& keys() const { return keys_; }
  const HeadMatrix& values() const { return values_; }

 private:
  HeadMatrix matrix_of(const std::string& input, const Heads& heads) const;
  Noisy query_at(int64_t query) const;
  AttentionRow row_over(KeyRange keys, int64_t query, Witness witness) const;
  Noisy zeros_unless_spoilt(int64_t query, const AttentionRow& row) const;

  const Context& context_;
  const AttentionLayout& layout_;
  ProbabilityRounding rounding_;
  int64_t batch_;
  int64_t head_;
  int64_t length_;
  HeadMatrix keys_;
  HeadMatrix values_;
  std::optional<Noisy> value_totals_;
};

// Gives the values at one position of the head that it was made for.
using RowOfHead = std::function<Noisy(int64_t position, Witness)>;
using OpenHead = std::function<RowOfHead(int64_t batch, int64_t head)>;

// For an output that is computed row by row. A sample takes some rows of every head.
Reference reference_by_heads(const Context& context, const Heads& output, const OpenHead& open);

// Of the two products of the forward pass.
double attention_flop(const Context& context, const AttentionLayout& layout);

Reference attention_reference(const Context& context, const std::string& output);
Reference attention_gradient_reference(const Context& context, const std::string& output);

}  // namespace ulpgate
