mkdir pdf-forms
printf -- '---\nname: pdf-forms\ndescription: Fills in PDF forms.\n---\nList the fields first.\n' > pdf-forms/SKILL.md
model_calls write_file '{"path": "notes.md", "content": "Tea."}'
TASK=$(remit run "Write notes.md" --json | field "['task']")
