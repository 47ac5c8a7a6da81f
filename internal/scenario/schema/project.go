package schema

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/skewproxy/skewproxy/internal/scenario/project"
)

// ProjectURL is where the schema of skewproxy.yaml is published.
const ProjectURL = "https://raw.githubusercontent.com/skewproxy/skewproxy/main/configs/project.schema.json"

// ProjectJSON returns the JSON Schema of skewproxy.yaml.
func ProjectJSON() []byte {
	root, broker := object(new(project.Keys)), object(new(project.Broker))
	for _, keys := range []node{root, broker} {
		properties := keys["properties"].(node)
		properties["header"] = properties["headers"]
	}
	family := node{"enum": project.Family("").Choices()}
	root["properties"].(node)["brokers"].(node)["allOf"] = []any{anyOf(
		node{"type": "object", "propertyNames": family, "additionalProperties": anyOf(broker, node{"type": "null"})}, list(family),
	)}
	root["$schema"], root["$id"], root["title"] = draft, ProjectURL, project.FileName
	root["definitions"] = scalars()
	text, _ := json.MarshalIndent(root, "", " ") // it holds only plain values
	return append(text, '\n')
}

// ProjectStarter returns a commented skewproxy.yaml. command may be empty.
func ProjectStarter(families []project.Family, command []string) []byte {
	var text strings.Builder
	fmt.Fprintf(&text, "# yaml-language-server: $schema=%s\n# Run it with: skewproxy test\nversion: 1\n", ProjectURL)
	if len(families) == 0 {
		fmt.Fprintf(&text, "# Your broker: one of %s.\n# family: kafka\n", strings.Join(project.Family("").Choices(), ", "))
	} else if len(families) == 1 {
		fmt.Fprintf(&text, "family: %s\n", families[0])
	} else {
		text.WriteString("brokers:   # each can have its own body, feed, entities and setup\n")
		for _, family := range families {
			fmt.Fprintf(&text, "  %s:\n", family)
		}
	}
	text.WriteString("\n# What starts your service.\n")
	if words, _ := json.Marshal(command); len(command) > 0 { // strings can't fail
		fmt.Fprintf(&text, "command: %s\n", words)
	} else {
		text.WriteString("# command: node worker.js\n")
	}
	text.WriteString("\n# Give it the broker's address under the name that it reads.\n# env:\n")
	for _, family := range families {
		name := strings.ToUpper(strings.ReplaceAll(string(family), "-", "_"))
		fmt.Fprintf(&text, "#   MY_%s: ${%s}\n", name, family.Variable())
	}
	if len(families) == 0 {
		text.WriteString("#   MY_BROKER: ${SKEWPROXY_ADDR}\n")
	}
	if len(families) < 2 {
		text.WriteString("\n# Queues or topics that it expects to exist.\n# setup: [{entity: invoices}]\n")
	}
	text.WriteString(optionalKeys)
	return []byte(text.String())
}

const optionalKeys = `
# The messages that it is fed. ${id} is each one's id.
# body: {order: "${id}"}
# headers: {content-type: application/json}
# Or your own producer sends them, one for each line of the file $SKEWPROXY_IDS.
# feed: ./send-orders.sh

# Checks after each run what the wire can't show, such as one database row for each id.
# verify: ./check-db.sh

# Start it again when it exits, as your supervisor would.
# restart: true
`
