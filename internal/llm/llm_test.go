package llm

import "testing"

func TestALoneClosingTagEndsThinkingUnlessItIsBeingWrittenAbout(t *testing.T) {
	for text, want := range map[string]bool{
		"Hm.\n</think>\n\nFour.": true, "Hm.</think>\nFour.": true, "</think>Four.": true,
		"Close it with </think>, always.": false, "```\n</think>\n```": false, "Write\n<think>\n</think>\n": false,
	} {
		if _, answer, got := CutLoneThinkClose(text); got != want || got && answer != "Four." {
			t.Errorf("%q gave %q, %v", text, answer, got)
		}
	}
}
