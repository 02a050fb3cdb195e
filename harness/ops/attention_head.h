// What the references of attention and of its gradient are made of.
#pragma once

#include "ops/attention_layout.h"
#include "ops/attention_rounding.h"

namespace ulpgate {

// Of one query with some keys, or of one key with some queries.
struct AttentionScores {
  // `rows` holds `count` of the one, and `other` is the other.
  AttentionScores(const Context& context, const Noisy& rows, size_t count, const Noisy& other,
                  Witness witness);

  Noisy values;                   // scaled and capped, but not masked
  std::optional<Noisy> squashed;  // under a cap, their tanh
};

// What is added to the scores of a sequence at these places of [heads, queries, keys].
Noisy attention_mask(const Context& context, const AttentionLayout& layout, int64_t batch,
                     const Indices& places);

// The softmax of one query, before it is normalised.
struct AttentionRow {
  AttentionScores scores;
  Noisy logits;  // the masked scores
  Noisy largest;
  Noisy powers;
  Noisy total;
  int64_t hidden;  // keys

  bool sees_no_key() const { return hidden == static_cast<int64_t>(logits.size()); }
};

// One head of q, with its keys and values loaded.
class AttentionHead {
 public:
  AttentionHead(const Context& context, const AttentionLayout& layout, int64_t batch, int64_t head);

  AttentionRow row(int64_t query, Witness witness) const;
  Noisy output(int64_t query, const AttentionRow& row, Witness witness) const;
  Noisy logsumexp(const AttentionRow& row) const;

  // Of k or v, as far as the sequence goes.
  Noisy load(const std::string& input, bool transposed) const;
  int64_t length() const { return length_; }

 private:
  Noisy zeros_unless_spoilt(int64_t query, const AttentionRow& row) const;

  const Context& context_;
  const AttentionLayout& layout_;
  ProbabilityRounding rounding_;
  int64_t batch_;
  int64_t head_;
  int64_t length_;
  Noisy keys_;
  Noisy values_;  // transposed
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
