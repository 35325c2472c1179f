package repository

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	for _, page := range filesEnding(t, ".md") {
		for _, target := range relativeLinks(read(t, page)) {
			file, anchor := resolve(page, target)
			if _, err := fs.Stat(tree, file); err != nil {
				t.Errorf("%s links to %s, but there is no %s", page, target, file)
			} else if anchor != "" && !slices.Contains(anchors(read(t, file)), anchor) {
				t.Errorf("%s links to %s, but %s has no such heading", page, target, file)
			}
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	const index = "docs/README.md"
	listed := map[string]bool{index: true}
	for _, target := range relativeLinks(read(t, index)) {
		file, _ := resolve(index, target)
		listed[file] = true
	}
	for _, page := range filesEnding(t, ".md") {
		if strings.HasPrefix(page, "docs/") && !listed[page] {
			t.Errorf("%s does not list %s", index, page)
		}
	}
}

func relativeLinks(text string) (targets []string) {
	prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(text, ""), "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		if !strings.Contains(match[1], ":") {
			targets = append(targets, match[1])
		}
	}
	return targets
}

func resolve(page, target string) (file, anchor string) {
	file, anchor, _ = strings.Cut(target, "#")
	if file == "" {
		return page, anchor
	}
	return path.Join(path.Dir(page), file), anchor
}

// anchors names the headings as GitHub does, which numbers the repeats.
func anchors(text string) (names []string) {
	repeats := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		name := strings.ReplaceAll(words, " ", "-")
		if repeats[name] == 0 {
			names = append(names, name)
		} else {
			names = append(names, fmt.Sprintf("%s-%d", name, repeats[name]))
		}
		repeats[name]++
	}
	return names
}
