mkdir -p ~/Maildir/{cur,new,tmp}
printf 'BEGIN:VCARD\nVERSION:3.0\nFN:Team\nEMAIL:team@example.com\nEND:VCARD\n' > contacts.vcf
