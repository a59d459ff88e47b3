package schedule

import (
	"iter"
	"math/bits"
)

// blockSize is how many nodes one word of a nodeSet covers.
const blockSize = 64

// nodeSet holds one bit for each slot. Words past its end are zero.
type nodeSet []uint64

func (s nodeSet) word(block int) uint64 {
	if block < len(s) {
		return s[block]
	}
	return 0
}

func (s nodeSet) has(slot int) bool {
	return s.word(int(uint(slot)/blockSize))&(1<<(uint(slot)%blockSize)) != 0 // Unsigned, these are a shift and a mask.
}

func (s *nodeSet) put(slot int, in bool) {
	block, bit := slot/blockSize, uint64(1)<<(slot%blockSize)
	switch {
	case in:
		if len(*s) <= block {
			*s = append(*s, make(nodeSet, block+1-len(*s))...)
		}
		(*s)[block] |= bit
	case block < len(*s):
		(*s)[block] &^= bit
	}
}

func (s nodeSet) keep(other nodeSet) {
	both := min(len(s), len(other))
	clear(s[both:])
	for block, word := range other[:both] {
		s[block] &= word
	}
}

func (s nodeSet) drop(other nodeSet) {
	for block := range min(len(s), len(other)) {
		s[block] &^= other[block]
	}
}

func (s nodeSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for block, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(block*blockSize + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}
