package entry

// Epoch is the first entry that a master writes, alone in its batch.
const Epoch Kind = 44
