"""IF-THEN rules: as data, as text and SQL, and how they are found."""
