package internal

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/internal/scenario"
)

var (
	fence        = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor  = regexp.MustCompile(`[^\w -]`)
)

func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, pattern := range []string{"../README.md", "../docs/*.md", "../docs/*/*.md"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts[path] = string(text)
		}
	}
	return texts
}

func hasAnchor(text, anchor string) bool {
	for _, h := range heading.FindAllStringSubmatch(text, -1) {
		if strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestLinksLeadSomewhere(t *testing.T) {
	texts := pages(t)
	for path, text := range texts {
		for _, link := range relativeLink.FindAllStringSubmatch(fence.ReplaceAllString(text, ""), -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(target); err != nil || link[2] != "" && !hasAnchor(texts[target], link[2]) {
				t.Errorf("%s: %s leads nowhere", path, link[0][1:])
			}
		}
	}
}

func TestScenariosInTheDocsAreValid(t *testing.T) {
	for path, text := range pages(t) {
		for _, block := range fence.FindAllStringSubmatch(text, -1) {
			if block[1] == "yaml" && strings.Contains("\n"+block[2], "\nproxies:") && !strings.Contains(block[2], "upstream_ca") {
				if _, err := scenario.Parse(scenario.Source{Name: path, Data: []byte(block[2])}, scenario.Overrides{}); err != nil {
					t.Error(err)
				}
			}
		}
	}
}
