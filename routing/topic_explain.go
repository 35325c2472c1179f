package routing

import (
	"fmt"
	"slices"
	"strings"
)

func explainTopic(pattern, key string) (bool, string) {
	parts, words := splitWords(pattern), splitWords(key)
	usedParts, usedWords := longestFit(parts, words)
	if usedParts == len(parts) && usedWords == len(words) {
		return true, fmt.Sprintf("The pattern %q matches the key %q.", pattern, key)
	}
	return false, fmt.Sprintf("The pattern %q misses the key %q: %s.", pattern, key,
		topicMiss(parts, words, usedParts, usedWords))
}

// longestFit finds the longest start of the pattern that matches a start of the
// key, and the most words that it can cover.
func longestFit(parts, words []string) (usedParts, usedWords int) {
	ends := []int{0} // each count of words that the parts so far can cover, rising
	for _, part := range parts {
		var next []int
		if part == anyWords {
			for end := ends[0]; end <= len(words); end++ {
				next = append(next, end)
			}
		} else {
			for _, end := range ends {
				if end < len(words) && (part == oneWord || part == words[end]) {
					next = append(next, end+1)
				}
			}
		}
		if len(next) == 0 {
			break
		}
		ends = next
		usedParts++
	}
	return usedParts, slices.Max(ends)
}

// topicMiss says what goes wrong after the longest fit.
func topicMiss(parts, words []string, usedParts, usedWords int) string {
	if usedParts == len(parts) {
		return leftOver(parts, words[usedWords:])
	}
	part, hint := parts[usedParts], ""
	if part == oneWord {
		return "* stands for exactly one word, and the key has none left for it"
	}
	if strings.ContainsAny(part, oneWord+anyWords) {
		hint = "; * and # are wildcards only as whole words between dots"
	}
	switch {
	case usedParts > 0 && parts[usedParts-1] == anyWords:
		return fmt.Sprintf("the word %q must follow %q, and does not%s", part, strings.Join(parts[:usedParts], "."), hint)
	case usedWords == len(words):
		return fmt.Sprintf("the key ends where the pattern needs the word %q%s", part, hint)
	default:
		word := words[usedWords]
		return fmt.Sprintf("word %d is %q where the pattern has %q%s%s", usedWords+1, word, part, nearMiss(word, part), hint)
	}
}

func leftOver(parts, rest []string) string {
	cause := "the pattern ends"
	if len(parts) > 0 && parts[len(parts)-1] == oneWord {
		cause = "* stands for exactly one word"
	}
	if len(rest) == 1 {
		return fmt.Sprintf("%s, and the word %q is left over", cause, rest[0])
	}
	return fmt.Sprintf("%s, and the %d words %q are left over", cause, len(rest), strings.Join(rest, "."))
}
